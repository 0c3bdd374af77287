import { formatKind, type KubeObject, type StoredObject } from '@keelson/resource';
import { DroppedFieldsError } from '../errors.js';
import type { ApiServer } from '../server/api-server.js';
import type { Backend, GetRequest, ListRequest, WriteRequest } from '../server/backend.js';
import { isBuiltInGroup } from '../server/discovery.js';
import { describeTarget } from '../server/target.js';
import { listIntents, type Intent } from './intent.js';

export const droppedFieldsModes = ['warn', 'error', 'ignore'] as const;
export type DroppedFieldsMode = (typeof droppedFieldsModes)[number];

/**
 * A kind with the status subresource ignores status on its main endpoint, and all else on `/status`.
 * The server answers 200 either way, so this says what it did not store.
 */
export class DroppedFieldsGuard implements Backend {
  readonly #server: ApiServer;
  readonly #writer: Pick<ApiServer, 'write'>;
  readonly #mode: DroppedFieldsMode;

  constructor(server: ApiServer, writer: Pick<ApiServer, 'write'>, mode: DroppedFieldsMode) {
    this.#server = server;
    this.#writer = writer;
    this.#mode = mode;
  }

  get(request: GetRequest): Promise<StoredObject | undefined> {
    return this.#server.get(request);
  }

  list(request: ListRequest): Promise<StoredObject[]> {
    return this.#server.list(request);
  }

  async write(request: WriteRequest): Promise<KubeObject> {
    const { verb, subResource, resource } = request;
    const isChecked =
      verb !== 'delete' && verb !== 'deleteAllOf' && (subResource === undefined || subResource === 'status');
    // On the main endpoint only status is at risk, and most writes hold none.
    const isAtRisk = subResource !== undefined || Array.isArray(request.body) || 'status' in request.body;
    const intents = isChecked && isAtRisk ? listIntents(request) : [];
    const suspects = intents.filter(({ part }) => (part === 'status') === (subResource === undefined));
    if (suspects.length === 0) return this.#writer.write(request);

    const isAllInVain = (verb === 'patch' || verb === 'apply') && suspects.length === intents.length;
    const isKnownInVain = isAllInVain && suspects.every(({ part }) => isAlwaysIgnored(request, part));
    if (isKnownInVain && resource.subResources.has('status') && (await this.#hasStatus(request))) {
      throw dropped(request, suspects, 'Nothing was sent.', false);
    }

    let wasCreated = false as boolean;
    const answer = await this.#writer.write(request, () => (wasCreated = true));
    if ((this.#mode === 'ignore' && !isAllInVain) || (wasCreated && isNode(request))) return answer;
    const lost = suspects.filter((intent) => !intent.isMetBy(answer));
    // Discovery may be from before the subresource was enabled.
    if (
      lost.length === 0 ||
      !(resource.subResources.has('status') || (await this.#hasStatus(request).catch(() => false)))
    )
      return answer;
    if (isAllInVain && lost.length === suspects.length)
      throw dropped(request, lost, 'Nothing else was in the request.', false);

    const error = dropped(
      request,
      lost,
      request.dryRun ? 'The rest passed the dry run.' : 'The rest was written.',
      !request.dryRun,
    );
    if (this.#mode === 'error') throw error;
    if (this.#mode === 'warn')
      this.#server.warnings.warn(
        error.message,
        `dropped ${formatKind(resource)} ${subResource ?? ''} ${verb}`,
      );
    return answer;
  }

  async #hasStatus({ resource, signal }: WriteRequest): Promise<boolean> {
    return (await this.#server.discovery.refresh(resource, signal)).subResources.has('status');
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
