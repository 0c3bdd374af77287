import type { ObjectEvent } from '@keelson/cache';
import { parsePointer, type JsonPatchOperation, type WriteRequest } from '@keelson/client';
import { getField, isJsonObject } from '@keelson/resource';
import { changedPaths } from './changes.js';

/** As much of a reconcile's write as it takes to recognise the watch event that reports it. */
export interface SentWrite {
  request: Pick<WriteRequest, 'verb' | 'resource' | 'namespace' | 'name' | 'subResource' | 'uid' | 'body'>;
  /** The version that the server responded with. */
  version: string | undefined;
  /** An apply that was not sent, as it would have repeated the last one. */
  skipped?: boolean;
  isStripped?: boolean;
}

/** A quick test, by identity and version alone, that every event which `caused` accepts passes too. */
export function mayHaveCaused({ request, version }: SentWrite, event: ObjectEvent): boolean {
  const { kind, metadata } = event.object;
  if (request.resource.kind !== kind) return false;
  if (request.verb !== 'delete') return version === metadata.resourceVersion;
  const { namespace, name, uid = metadata.uid } = request;
  const beganDeletion =
    event.type === 'updated' && metadata.deletionTimestamp !== event.previous.metadata.deletionTimestamp;
  const isSameObject = namespace === metadata.namespace && name === metadata.name && uid === metadata.uid;
  return isSameObject && (event.type === 'deleted' || beganDeletion);
}

/** Whether the event is the watch's report of this write. */
export function caused(write: SentWrite, event: ObjectEvent): boolean {
  const { request, version } = write;
  if (!mayHaveCaused(write, event)) return false;
  if (request.verb === 'delete' || event.type !== 'updated') return true;
  // A write that changes nothing gets the current version, which may be that of someone else's change.
  const { body } = stripValues(write).request;
  if (getField(getField(body, 'metadata'), 'resourceVersion') === version) return false;
  return changedPaths(event.previous, event.object).some((path) => setsPath(body, path));
}

/** Whether a request's body has a value at this path, or a list on the way to it. */
export function setsPath(body: object, path: readonly string[]): boolean {
  return (
    path.reduce<unknown>((value, name) => (Array.isArray(value) ? value : getField(value, name)), body) !==
    undefined
  );
}

/** The same write with only the names of the fields that it set. Values may be large or secret, so they are not kept. */
export function stripValues(write: SentWrite): SentWrite {
  if (write.isStripped) return write;
  const { verb, resource, namespace, name, uid, body } = write.request;
  const fields = Array.isArray(body)
    ? nestOperations(body as JsonPatchOperation[])
    : (replaceValues(body) as object);
  return {
    request: { verb, resource, namespace, name, uid, body: fields },
    version: write.version,
    isStripped: true,
  };
}

function replaceValues(value: unknown, name?: string): unknown {
  if (Array.isArray(value)) return [];
  if (!isJsonObject(value)) return value === undefined || name === 'resourceVersion' ? value : null;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [field, replaceValues(inner, field)]),
  );
}

/** Turns a JSON patch into a body with a list at each path that it changes. To `setsPath`, a list stands for all below it. */
function nestOperations(operations: readonly JsonPatchOperation[]): object {
  const nest = (parent: unknown, [name, ...rest]: string[]): unknown =>
    name === undefined || Array.isArray(parent) || /^(\d+|-)$/.test(name)
      ? []
      : { ...(parent as object), [name]: nest(getField(parent, name), rest) };
  return operations
    .filter(({ op }) => op !== 'test')
    .reduce((body, { path }) => nest(body, parsePointer(path)) as object, {});
}
