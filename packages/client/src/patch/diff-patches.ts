import { describeObject, formatKind, type JsonObject, type KubeObject } from '@keelson/resource';
import { snapshot, versionToLock } from '../api/bodies.js';
import { ApiError } from '../errors.js';
import { isBuiltInGroup } from '../rest/discovery.js';
import { describeTarget, type Target } from '../rest/target.js';
import { fetchMergeRules } from './fetch-merge-rules.js';
import { findNewNull, mergeDiff } from './merge-diff.js';
import { mergePatchType, strategicPatchType, type Patch, type PatchContext, type Patched } from './patch.js';
import { withoutServerMetadata } from './server-metadata.js';
import { strategicDiff } from './strategic-diff.js';

/** For `mergeFrom` and `strategicMergeFrom`. */
export interface MergeFromOptions {
  /** Fails with a conflict unless the object still has the `resourceVersion` of `before`. Default: false. */
  optimisticLock?: boolean | undefined;
}

/**
 * A JSON merge patch of whatever differs between `before`, which is copied now, and the object that is
 * passed to `patch`. When nothing differs, nothing is sent. Metadata that the server sets does not count.
 *
 * A list that differs is replaced whole, so pass `optimisticLock` (default: false) where others write it
 * too. The format cannot store a `null`: a field that is set to one is removed.
 *
 * @example
 * const patch = mergeFrom(site);
 * site.spec.replicas = 3;
 * await client.patch(site, patch);
 */
export function mergeFrom<T extends KubeObject>(
  before: T,
  options: MergeFromOptions = {},
): Patch<Patched<T>> {
  return diffPatch(mergePatchType, before, options, (old, wanted, { target, connection }) => {
    // To a built-in kind, a null field and an absent one are the same.
    const path = isBuiltInGroup(target.resource.group) ? undefined : findNewNull(old, wanted);
    if (path !== undefined) {
      connection.warnings.warn(
        `A merge patch cannot store null, so it leaves ${describeTarget(target)} without ${path}. To store null, use update or jsonPatch; to remove the field, delete it.`,
        `null ${formatKind(target.resource)} ${path}`,
      );
    }
    return mergeDiff(old, wanted);
  });
}

/**
 * As `mergeFrom`, but lists such as `containers`, `conditions` and `finalizers` change entry by entry, so
 * what others added meanwhile stays. Built-in kinds only. The merge keys come from the server's OpenAPI,
 * which a connection reads once for each group version.
 *
 * A list in which entries share a key, such as one port number for TCP and UDP, is replaced whole, and the
 * server moves those entries next to each other.
 *
 * @example
 * const patch = strategicMergeFrom(deployment);
 * deployment.spec?.template.spec?.containers.push({ name: 'proxy', image });
 * await client.patch(deployment, patch);
 */
export function strategicMergeFrom<T extends KubeObject>(
  before: T,
  options: MergeFromOptions = {},
): Patch<Patched<T>> {
  return diffPatch(strategicPatchType, before, options, async (old, wanted, context) => {
    if (!isBuiltInGroup(context.target.resource.group)) throw notBuiltIn(context.target);
    return mergeDiff(old, wanted) && strategicDiff(old, wanted, await fetchMergeRules(context));
  });
}

type Diff = (
  before: JsonObject,
  after: JsonObject,
  context: PatchContext,
) => JsonObject | undefined | Promise<JsonObject | undefined>;

function diffPatch(contentType: string, given: KubeObject, options: MergeFromOptions, diff: Diff): Patch {
  const before = snapshot(given);
  const { optimisticLock } = options;
  return {
    contentType,
    async render(context) {
      assertSameObject(before, context);
      const resourceVersion = optimisticLock ? versionToLock(before) : undefined;
      const body = await diff(comparable(before, context), comparable(context.object, context), context);
      if (!body || !resourceVersion) return body;
      return { ...body, metadata: { ...(body.metadata as JsonObject | undefined), resourceVersion } };
    },
  };
}

/** Without what no patch can change. */
function comparable(object: KubeObject, { target }: PatchContext): JsonObject {
  const { name, namespace, ...metadata } = withoutServerMetadata(object).metadata;
  return { ...object, metadata, ...(target.subResource === 'scale' && { status: undefined }) };
}

function assertSameObject(before: KubeObject, { object, target }: PatchContext): void {
  const refuse = (problem: string): TypeError =>
    new TypeError(`Cannot patch ${describeTarget(target)}: the diff starts from ${problem}`);
  if (formatKind(before) !== formatKind(object)) {
    const advice =
      before.kind === 'Scale' ? 'Pass the changed Scale as { body }.' : 'Compare two states of one object.';
    throw refuse(`a ${formatKind(before)}, and ends at a ${formatKind(object)}. ${advice}`);
  }
  const { name, namespace } = before.metadata;
  if ((name && name !== target.name) || (namespace && target.namespace && namespace !== target.namespace)) {
    throw refuse(`${describeObject(before)}. Compare two states of one object; a patch cannot rename it.`);
  }
}

/** As the server would answer. */
function notBuiltIn(target: Target): ApiError {
  const message = `Cannot patch ${describeTarget(target)}: strategicMergeFrom is for built-in kinds. Custom resources take no strategic merge patch: use mergeFrom, mergePatch, jsonPatch or apply.`;
  return new ApiError(message, { code: 415, reason: 'UnsupportedMediaType', message });
}
