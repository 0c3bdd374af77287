import { isPartial, type Cache, type CacheBarrier, type FieldManager } from '@keelson/cache';
import { describeTarget, type Backend, type Middleware, type WriteRequest } from '@keelson/client';
import { isSameVersion } from '@keelson/client';
import { clone, getField, type KubeObject, type StoredObject } from '@keelson/resource';
import { isApplied } from '../managed-fields/is-applied.js';
import { findMergeSchema } from '../managed-fields/merge-schema.js';
import { hashJson, type AppliedBodies } from './applied-bodies.js';
import { describeRecreation, describeRepair } from './describe-fight.js';
import type { Change, FightDetector } from './fight-detector.js';
import { conflictError, versionOfNoObject } from './locked-patch.js';
import { setsPath, type SentWrite } from './own-writes.js';

interface SkipperOptions {
  cache: Cache;
  barrier: CacheBarrier | undefined;
  applied: AppliedBodies;
  fights: FightDetector;
  /** Receives each write that succeeded or was skipped. */
  writes: SentWrite[];
  observeChange: (change: Change) => void;
}

/** Leaves out the applies of one reconcile that would change nothing, and records all its writes. */
export class ApplySkipper implements Middleware {
  readonly #options: SkipperOptions;

  constructor(options: SkipperOptions) {
    this.#options = options;
  }

  async write(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const { cache, barrier, applied, writes } = this.#options;
    const { verb, subResource = '', namespace, name = '', signal } = request;
    const kindCache =
      verb === 'apply' && ['', 'status'].includes(subResource) && cache.find(request.resource);
    if (!kindCache || barrier?.isChecked(kindCache) === false) return this.#send(next, request);

    signal?.throwIfAborted();
    const cached = await kindCache.peek({ namespace, name }, signal);
    const body = request.body as KubeObject;
    const { uid, resourceVersion, ...metadata } = body.metadata;
    const isOtherObject = cached && uid !== undefined && uid !== cached.metadata.uid;
    if (isOtherObject && subResource) {
      throw conflictError(
        `Cannot apply ${describeTarget(request)}: the object was deleted, and another has its name. That one gets a reconcile of its own.`,
      );
    }
    if (request.dryRun) return this.#send(next, request);

    const wouldConflict =
      isOtherObject ||
      (resourceVersion !== undefined && resourceVersion !== cached?.metadata.resourceVersion);
    const current = wouldConflict ? undefined : cached;
    const isOurs = ({ name, operation, subresource }: FieldManager): boolean =>
      name === request.fieldManager && operation === 'Apply' && subresource === subResource;
    const manager = current && !isPartial(kindCache.scope) && cache.fieldManagers.get(current).find(isOurs);
    if (manager && isApplied(body, current, manager, findMergeSchema(kindCache.scope.kind))) {
      writes.push({ request, skipped: true, version: undefined });
      return clone(current);
    }

    // The server rewrites some values, such as quantities. Then only the memory of the last apply can tell.
    const slot = `${request.fieldManager ?? ''}/${subResource}`;
    // Preconditions are no part of the intent.
    const digest = hashJson({ ...body, metadata });
    if (cached && current && applied.repeats(cached, slot, digest)) {
      // A write resolves to the whole object, which a trimmed cache lacks.
      const whole = isPartial(kindCache.scope) ? await findLive(next, request) : clone(cached);
      if (isSameVersion(whole, cached)) {
        writes.push({ request, skipped: true, version: undefined });
        return whole;
      }
    }

    const response = await this.#sendApply(next, request, cached, digest);
    const stored = await kindCache.peek({ namespace, name }, signal).catch(() => undefined);
    if (isSameVersion(stored, response)) {
      const hasConditions = getField(getField(body, 'status'), 'conditions') !== undefined;
      applied.note(stored, slot, { digest, hasConditions });
    }
    return response;
  }

  /** Tells the fight detector of an apply that created the object or changed it. */
  async #sendApply(
    next: Backend,
    request: WriteRequest,
    cached: StoredObject | undefined,
    digest: string,
  ): Promise<StoredObject> {
    const { fights, observeChange } = this.#options;
    const { fieldManager = '', body } = request;
    const subject = describeTarget(request);
    // Only the server knows who owns a field, and the apply is about to take it back.
    const before = cached && fights.isAboutToReport(subject) ? await findLive(next, request) : cached;
    const after = (await this.#send(next, request)) as StoredObject;
    if (before && !isSameVersion(before, after)) {
      const describe = (): string | undefined =>
        describeRepair(subject, { before, after, managers: [] }, [fieldManager], (path) =>
          setsPath(body, path),
        );
      observeChange({ subject, digest, describe });
    } else if ((body as KubeObject).metadata.resourceVersion === versionOfNoObject) {
      observeChange({ subject, digest, describe: () => describeRecreation(subject) });
    }
    return after;
  }

  async #send(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const response = await next.write(request);
    const version = (response as Partial<KubeObject> | undefined)?.metadata?.resourceVersion;
    if (!request.dryRun) this.#options.writes.push({ request, version });
    return response;
  }
}

function findLive(
  next: Backend,
  { resource, namespace, name = '', signal }: WriteRequest,
): Promise<StoredObject | undefined> {
  return next.get({ resource, namespace, name, signal, live: true, optional: true });
}
