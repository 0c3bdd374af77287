import {
  ApiError,
  describeTarget,
  type Backend,
  type GetRequest,
  type ListRequest,
  type WriteRequest,
} from '@keelson/client';
import { clone, type KubeObject, type StoredObject } from '@keelson/resource';
import type { Cache } from './cache.js';
import type { Sequence } from './sequence.js';
import { isPartial } from './scope.js';
import { noteOutcome, outcomesOfAnswer, outcomesOfFailure, type Outcome } from './write-outcomes.js';

/** Answers the reads that a store covers, and tells the stores of every write. */
export class CachedBackend implements Backend {
  hasWritten = false;
  readonly #cache: Cache;
  readonly #server: Backend;
  readonly #sequence: Sequence;

  constructor(cache: Cache, server: Backend, sequence: Sequence) {
    this.#cache = cache;
    this.#server = server;
    this.#sequence = sequence;
  }

  async get(request: GetRequest): Promise<StoredObject | undefined> {
    const kindCache = request.live || request.subResource ? undefined : this.#cache.find(request.resource);
    const reader = kindCache?.readerFor(request.namespace);
    if (!reader) return this.#server.get(request);

    request.signal?.throwIfAborted();
    const object = await reader.get(request, request.signal);
    if (object) return clone(object);
    const { labels, fields } = reader.informer.scope;
    if (labels.length > 0 || fields.length > 0) return this.#server.get(request);
    if (request.optional) return undefined;
    throw notFound(request);
  }

  async list(request: ListRequest): Promise<StoredObject[]> {
    request.signal?.throwIfAborted();
    const objects = request.live ? undefined : await this.#cache.find(request.resource)?.list(request);
    return objects ? objects.map(clone) : this.#server.list(request);
  }

  async write(request: WriteRequest): Promise<KubeObject> {
    if (request.verb === 'update') this.#refusePartialUpdate(request);
    if (request.dryRun) return this.#server.write(request);

    const askedAt = this.#sequence.tick();
    const note = (outcomes: Outcome[]): void => {
      for (const reader of this.#cache.listReaders(request.resource)) {
        for (const outcome of outcomes) noteOutcome(reader, request, outcome, askedAt);
      }
    };
    this.hasWritten = true;
    const answer = await this.#server.write(request).catch((error: unknown) => {
      note(outcomesOfFailure(request, error));
      throw error;
    });
    note(outcomesOfAnswer(request, answer));
    return answer;
  }

  /** Objects from the server have `managedFields` and cached ones do not, however they were copied since. */
  #refusePartialUpdate(request: WriteRequest): void {
    const { kind, metadata } = request.body as KubeObject;
    const scope = this.#cache.find(request.resource)?.scope;
    if (
      !scope ||
      !isPartial(scope) ||
      kind !== request.resource.kind ||
      !metadata.uid ||
      metadata.managedFields
    )
      return;
    throw new TypeError(
      `Cannot update ${describeTarget(request)}: it was read from a ${scope.metadataOnly ? 'metadata-only' : 'transformed'} cache, and the server would erase the fields that it lacks. Use patch or apply, or read it with { live: true }.`,
    );
  }
}

/** As the server would have put it. */
function notFound(request: GetRequest): ApiError {
  const { name, resource } = request;
  const message = `${[resource.plural, resource.group].filter(Boolean).join('.')} "${name}" not found`;
  const details = { name, group: resource.group || undefined, kind: resource.plural };
  return new ApiError(`Cannot get ${describeTarget(request)}: ${message}`, {
    code: 404,
    reason: 'NotFound',
    message,
    details,
  });
}
