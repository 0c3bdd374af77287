import { formatKind, type KubeObject } from '@keelson/resource';
import type { Backend, Middleware, WriteRequest } from '../../backend.js';
import { DroppedFieldsError } from '../../errors.js';
import type { WarningLog } from '../../http/warning-log.js';
import { isBuiltInGroup, type Discovery } from '../../rest/discovery.js';
import { describeTarget } from '../../rest/target.js';
import { listIntents, type Intent } from './intent.js';

export const droppedFieldsModes = ['warn', 'error', 'ignore'] as const;
export type DroppedFieldsMode = (typeof droppedFieldsModes)[number];

/**
 * A kind with the status subresource ignores status on its main endpoint, and all else on `/status`.
 * The server answers 200 either way, so this says what it did not store.
 */
export class DroppedFieldsGuard implements Middleware {
  readonly #discovery: Discovery;
  readonly #warnings: WarningLog;
  readonly #mode: DroppedFieldsMode;

  constructor(options: { discovery: Discovery; warnings: WarningLog; droppedFields: DroppedFieldsMode }) {
    this.#discovery = options.discovery;
    this.#warnings = options.warnings;
    this.#mode = options.droppedFields;
  }

  write(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const { verb, subResource, body } = request;
    const isDelete = verb === 'delete' || verb === 'deleteAllOf';
    // On the main endpoint only status is at risk, and most writes hold none.
    const isAtRisk =
      subResource === undefined ? Array.isArray(body) || 'status' in body : subResource === 'status';
    const intents = isAtRisk && !isDelete ? listIntents(request) : [];
    // The parts of the write that belong to the other endpoint.
    const misplaced = intents.filter(({ part }) => (part === 'status') === (subResource === undefined));
    if (misplaced.length === 0) return next.write(request);
    const hasNothingElse = (verb === 'patch' || verb === 'apply') && misplaced.length === intents.length;
    return this.#writeAndCompare(next, request, misplaced, hasNothingElse);
  }

  async #writeAndCompare(
    next: Backend,
    request: WriteRequest,
    misplaced: Intent[],
    hasNothingElse: boolean,
  ): Promise<KubeObject> {
    const { verb, subResource = '', resource, dryRun } = request;
    const hasStatus = resource.subResources.has('status');
    const isPointless = hasNothingElse && misplaced.every(({ part }) => isAlwaysIgnored(request, part));
    if (isPointless && hasStatus && (await this.#hasStatusNow(request)))
      throw dropped(request, misplaced, 'Nothing was sent.', false);

    let createdNode = false as boolean;
    const response = await next.write(
      isNode(request) ? { ...request, onCreated: () => (createdNode = true) } : request,
    );
    if (createdNode || (this.#mode === 'ignore' && !hasNothingElse)) return response;
    const lost = misplaced.filter((intent) => !intent.isMetBy(response));
    if (lost.length === 0) return response;
    // What discovery said may be from before the subresource was enabled.
    if (!hasStatus && !(await this.#hasStatusNow(request).catch(() => false))) return response;
    if (hasNothingElse && lost.length === misplaced.length)
      throw dropped(request, lost, 'Nothing else was in the request.', false);

    const error = dropped(
      request,
      lost,
      dryRun ? 'The rest passed the dry run.' : 'The rest was written.',
      !dryRun,
    );
    if (this.#mode === 'error') throw error;
    if (this.#mode === 'warn')
      this.#warnings.warn(error.message, `dropped ${formatKind(resource)} ${subResource} ${verb}`);
    return response;
  }

  async #hasStatusNow({ resource, signal }: WriteRequest): Promise<boolean> {
    return (await this.#discovery.refresh(resource, signal)).subResources.has('status');
  }
}

/** A Node keeps the status that it is created with. */
function isNode({ resource, subResource }: WriteRequest): boolean {
  return resource.kind === 'Node' && resource.group === '' && !subResource;
}

function isAlwaysIgnored(request: WriteRequest, part: string): boolean {
  if (part === 'status') return !(isNode(request) && request.verb === 'apply');
  // What /status keeps of the metadata differs from one built-in kind to the next.
  return part === 'spec' || !isBuiltInGroup(request.resource.group);
}

function dropped(
  request: WriteRequest,
  lost: Intent[],
  outcome: string,
  written: boolean,
): DroppedFieldsError {
  const { verb, subResource, resource } = request;
  const fields = [...new Set(lost.map(({ part }) => part))];
  const [endpoint, call] = subResource
    ? ['The status endpoint', `client.${verb}()`]
    : [
        'The main endpoint',
        verb === 'create' ? 'client.status().update() after the create' : `client.status().${verb}()`,
      ];
  return new DroppedFieldsError(
    `${endpoint} of ${resource.plural} ignores ${fields.join(', ')} in the ${verb} of ${describeTarget({ ...request, subResource: undefined })}. ${outcome} Write it with ${call}.`,
    { fields, written },
  );
}
