import type { ObjectEvent } from '@keelson/cache';
import type { WriteRequest } from '@keelson/client';
import { getField, isJsonObject } from '@keelson/resource';
import { changedPaths } from './changes.js';

/** As much of a write as it takes to know its event. */
export interface SentWrite {
  request: Pick<WriteRequest, 'verb' | 'resource' | 'namespace' | 'name' | 'uid' | 'body'>;
  /** The version that the server answered with. */
  version: string | undefined;
  isOutline?: boolean;
}

/** Whether the event is the watch's report of this write. */
export function caused({ request, version }: SentWrite, event: ObjectEvent): boolean {
  const { kind, metadata } = event.object;
  if (request.resource.kind !== kind) return false;
  if (request.verb === 'delete') {
    const { namespace, name, uid = metadata.uid } = request;
    const beganDeletion =
      event.type === 'updated' && metadata.deletionTimestamp !== event.previous.metadata.deletionTimestamp;
    const isSameObject = namespace === metadata.namespace && name === metadata.name && uid === metadata.uid;
    return isSameObject && (event.type === 'deleted' || beganDeletion);
  }
  if (version !== metadata.resourceVersion) return false;
  // A write that changes nothing is answered with the version of someone else's change.
  if (event.type !== 'updated' || Array.isArray(request.body)) return true;
  if (getField(getField(request.body, 'metadata'), 'resourceVersion') === version) return false;
  return changedPaths(event.previous, event.object).some((path) => setsPath(request.body, path));
}

/** Whether a request's body has a value at this path, or a list on the way to it. */
export function setsPath(body: object, path: readonly string[]): boolean {
  return path.reduce<unknown>(step, body) !== undefined;
}

/** The same write without its values, which may be large or secret, for keeping. */
export function stripValues(write: SentWrite): SentWrite {
  if (write.isOutline) return write;
  const { verb, resource, namespace, name, uid, body } = write.request;
  const request = { verb, resource, namespace, name, uid, body: replaceValues(body) as object };
  return { request, version: write.version, isOutline: true };
}

function replaceValues(value: unknown, name?: string): unknown {
  if (Array.isArray(value)) return [];
  if (!isJsonObject(value)) return value === undefined || name === 'resourceVersion' ? value : null;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [field, replaceValues(inner, field)]),
  );
}

function step(value: unknown, name: string): unknown {
  return Array.isArray(value) ? value : getField(value, name);
}
