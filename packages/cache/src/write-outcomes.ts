import { ApiError, type WriteRequest } from '@keelson/client';
import { clone, formatKey, matchesLabels, type KubeObject, type StoredObject } from '@keelson/resource';
import type { Reader } from './reader.js';
import { matchesFields } from './scope.js';

/** What a write tells about one name, or with no name about a whole namespace. */
export type WriteOutcome =
  | { type: 'stored'; name: string; object: StoredObject }
  | { type: 'deleted'; name: string; uid: string }
  | { type: 'unknown'; name: string | undefined };

type WriteResponse = Partial<StoredObject> & { items?: StoredObject[] | null; details?: { uid?: string } };

export function readResponse(request: WriteRequest, given: KubeObject | undefined): WriteOutcome[] {
  const { verb, resource, name } = request;
  const response = (given ?? {}) as WriteResponse;
  if (verb === 'deleteAllOf' && response.items !== undefined) {
    // The items show the objects before the delete, so they do not tell which of them a finalizer holds.
    return (response.items ?? []).map(({ metadata }) => ({ type: 'unknown', name: metadata.name }));
  }
  if (
    response.kind === resource.kind &&
    response.apiVersion === resource.apiVersion &&
    response.metadata?.uid
  ) {
    const object = response as StoredObject;
    const { name: storedName, uid, deletionTimestamp } = object.metadata;
    const isGone = deletionTimestamp ? isPastHolding(object) : verb === 'delete';
    if (isGone) return [{ type: 'deleted', name: storedName, uid }];
    // The last write to a terminating namespace removes it, and is answered with the version before.
    if (verb === 'delete' || (deletionTimestamp && isNamespace(object)))
      return [{ type: 'unknown', name: storedName }];
    return [{ type: 'stored', name: storedName, object }];
  }
  const uid = response.details?.uid;
  return [
    verb === 'delete' && name !== undefined && uid
      ? { type: 'deleted', name, uid }
      : { type: 'unknown', name },
  ];
}

export function readFailure({ verb, name }: WriteRequest, error: unknown): WriteOutcome[] {
  // A collection is deleted one by one, so a refusal may come after some are gone.
  const wasRefused = error instanceof ApiError && error.code < 500 && verb !== 'deleteAllOf';
  // After a conflict or a 404 nothing was written, but the cache is likely behind, and a retry needs the truth.
  const isCacheBehind = wasRefused && name !== undefined && (error.code === 409 || error.code === 404);
  return !wasRefused || isCacheBehind ? [{ type: 'unknown', name }] : [];
}

/** Whether nothing holds a terminating object any more, so that the server removed it in this very write. */
export function isPastHolding(object: StoredObject): boolean {
  const { finalizers, deletionGracePeriodSeconds } = object.metadata;
  return !finalizers?.length && !deletionGracePeriodSeconds && !isNamespace(object);
}

function isNamespace({ apiVersion, kind }: StoredObject): boolean {
  return kind === 'Namespace' && apiVersion === 'v1';
}

/** Tells one informer's store of a write that began at `askedAt`. */
export function noteOutcome(
  reader: Reader,
  { namespace }: WriteRequest,
  outcome: WriteOutcome,
  askedAt: number,
): void {
  const { informer } = reader;
  const { scope, store } = informer;
  const { name } = outcome;
  if (name === undefined) {
    reader.markNamespaceDirty(namespace);
    return;
  }
  const fieldsMatch = matchesFields(scope.fields, { namespace, name });
  if (fieldsMatch === false) return;

  const key = formatKey({ namespace, name });
  if (outcome.type === 'deleted') store.recordDeletion(key, outcome.uid);
  else if (outcome.type === 'unknown' || !fieldsMatch || outcome.object.apiVersion !== scope.kind.apiVersion)
    store.markDirty(key);
  else {
    const { managedFields, ...metadata } = outcome.object.metadata;
    const isInScope = matchesLabels(scope.labels, metadata.labels) && informer.keeps(outcome.object);
    // The watch has often brought the same version, and then it needs no copy.
    const known = store.intern(key, outcome.object);
    const copy = (): StoredObject => informer.trim(clone({ ...outcome.object, metadata }), managedFields);
    const object = isInScope ? (known === outcome.object ? copy() : known) : undefined;
    store.record(key, object, metadata.resourceVersion, askedAt);
  }
}
