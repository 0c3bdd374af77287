import {
  ApiError,
  describeTarget,
  type Backend,
  type GetRequest,
  type ListRequest,
  type Middleware,
  type WriteRequest,
} from '@keelson/client';
import { clone, type KindRef, type KubeObject, type ObjectKey, type StoredObject } from '@keelson/resource';
import type { KindCache } from './kind-cache.js';
import type { Reader } from './reader.js';
import { isPartial } from './scope.js';
import type { Sequence } from './sequence.js';
import { noteOutcome, readFailure, readResponse, type WriteOutcome } from './write-outcomes.js';

/** As much of the cache as the middleware needs. */
interface Stores {
  find(kind: KindRef<KubeObject>): KindCache | undefined;
  listReaders(kind: KindRef<KubeObject>, key: Partial<ObjectKey>): Iterable<Reader>;
}

/** Answers the reads that a store covers, and tells the stores of every write. */
export class CacheMiddleware implements Middleware {
  readonly #cache: Stores;
  readonly #sequence: Sequence;

  constructor(cache: Stores, sequence: Sequence) {
    this.#cache = cache;
    this.#sequence = sequence;
  }

  async get(next: Backend, request: GetRequest): Promise<StoredObject | undefined> {
    const kindCache = request.live || request.subResource ? undefined : this.#cache.find(request.resource);
    const reader = kindCache?.readerFor(request.namespace);
    if (!reader) return next.get(request);

    request.signal?.throwIfAborted();
    const object = await reader.get(request, request.signal);
    if (object) return clone(object);
    // A store with a selector cannot tell an absent object from one that does not match.
    const { labels, fields, partition } = reader.informer.scope;
    if (labels.length > 0 || fields.length > 0 || partition) return next.get(request);
    if (request.optional) return undefined;
    throw notFound(request);
  }

  async list(next: Backend, request: ListRequest): Promise<StoredObject[]> {
    request.signal?.throwIfAborted();
    const objects = request.live ? undefined : await this.#cache.find(request.resource)?.list(request);
    return objects ? objects.map(clone) : next.list(request);
  }

  async write(next: Backend, request: WriteRequest): Promise<KubeObject> {
    if (request.verb === 'update') this.#refusePartialUpdate(request);
    if (request.dryRun) return next.write(request);

    const askedAt = this.#sequence.tick();
    const note = (outcomes: WriteOutcome[]): void => {
      for (const outcome of outcomes) {
        const key = { namespace: request.namespace, name: outcome.name };
        for (const reader of this.#cache.listReaders(request.resource, key))
          noteOutcome(reader, request, outcome, askedAt);
      }
    };
    let wasSent = false as boolean;
    // Each write has a request of its own, so it need not be copied.
    request.onSent = (): void => void (wasSent = true);
    let response: KubeObject;
    try {
      response = await next.write(request);
    } catch (error) {
      // Without a request, an ApiError may still come from a read that showed the cache to be behind.
      if (wasSent || error instanceof ApiError) note(readFailure(request, error));
      throw error;
    }
    note(readResponse(request, response));
    return response;
  }

  /** A body without `managedFields` came from the cache, however it was copied since: the server's objects all have them. */
  #refusePartialUpdate(request: WriteRequest): void {
    const { kind, metadata } = request.body as KubeObject;
    const scope = this.#cache.find(request.resource)?.scope;
    const isFromCache = kind === request.resource.kind && metadata.uid && !metadata.managedFields;
    if (!scope || !isPartial(scope) || !isFromCache) return;
    throw new TypeError(
      `Cannot update ${describeTarget(request)}: it was read from a ${scope.metadataOnly ? 'metadata-only' : 'transformed'} cache, and the server would erase the fields that it lacks. Use patch or apply, or read it with { live: true }.`,
    );
  }
}

/** The same error that the server would give. */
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
