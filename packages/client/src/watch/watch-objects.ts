import { clone, formatKey, type StoredObject } from '@keelson/resource';
import { defer, mergeMap, type Observable } from 'rxjs';
import { ApiError, ConnectionError, isTooManyRequests } from '../errors.js';
import type { ReflectorEvent } from './reflector.js';

/** A change to an object. For `DELETED`, `object` is its last known state. */
export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: T;
}

/** Turns lists into changes, so that a subscriber cannot tell that a watch was ever broken. */
export function toWatchEvents(
  source: Observable<ReflectorEvent>,
  onRetry: (error: Error) => void,
): Observable<WatchEvent<StoredObject>> {
  return defer(() => {
    let known = new Map<string, StoredObject>();
    let listed = new Map<string, StoredObject>();
    let hasWatched = false;

    function toChanges(event: ReflectorEvent): WatchEvent<StoredObject>[] {
      switch (event.type) {
        case 'listing':
          listed = new Map();
          return [];
        case 'item':
          listed.set(formatKey(event.object.metadata), event.object);
          return [];
        case 'listed': {
          const changes = difference(known, listed);
          known = listed;
          return changes;
        }
        case 'watching':
          hasWatched = true;
          return [];
        case 'BOOKMARK':
          return [];
        case 'failed':
          if (!isWorthRetrying(event.error, hasWatched)) throw event.error;
          onRetry(event.error);
          return [];
        case 'DELETED':
          known.delete(formatKey(event.object.metadata));
          return [{ type: event.type, object: event.object }];
        default:
          known.set(formatKey(event.object.metadata), event.object);
          return [{ type: event.type, object: event.object }];
      }
    }
    return source.pipe(mergeMap((event) => toChanges(event).map(clone)));
  });
}

/** Discovery has succeeded before a watch begins, so a broken connection is an outage and not a wrong address. */
function isWorthRetrying(error: Error, hasWatched: boolean): boolean {
  if (isTooManyRequests(error) || error instanceof ConnectionError) return true;
  if (!(error instanceof ApiError)) return hasWatched;
  // A restarting server answers 401, 403 or 404 until it has loaded its own caches.
  return hasWatched || error.code >= 500 || error.code === 410;
}

function difference(
  before: Map<string, StoredObject>,
  after: Map<string, StoredObject>,
): WatchEvent<StoredObject>[] {
  const changes: WatchEvent<StoredObject>[] = [];
  for (const [key, object] of before) {
    if (after.get(key)?.metadata.uid !== object.metadata.uid) changes.push({ type: 'DELETED', object });
  }
  for (const [key, object] of after) {
    const previous = before.get(key)?.metadata;
    if (!previous || previous.uid !== object.metadata.uid) changes.push({ type: 'ADDED', object });
    else if (previous.resourceVersion !== object.metadata.resourceVersion)
      changes.push({ type: 'MODIFIED', object });
  }
  return changes;
}
