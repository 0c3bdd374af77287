import type { ObjectEvent } from '@keelson/cache';
import { isSameGroupKind, type KindRef, type KubeObject } from '@keelson/resource';
import { deleteKeys } from '../collections.js';
import { isReconciledObject, type ReconcileRequest } from '../sources/request.js';
import { changedPaths } from './changes.js';
import { caused, stripValues, type SentWrite } from './own-writes.js';

const maxWritesKept = 16;
const maxEventsHeld = 16;

/**
 * Keeps a reconcile that has to wait from waking itself. One that fails usually writes the reason into its
 * object's status. If the text differs each time, the event of that write would cut every backoff short.
 */
export class OwnWriteFilter {
  readonly #kind: KindRef<KubeObject>;
  /** By key, the last writes of the reconciles that had to wait. */
  readonly #writes = new Map<string, SentWrite[]>();
  /** By running key. A write's event may arrive before its response, and before it is known whether the reconcile fails. */
  readonly #held = new Map<string, ReconcileRequest[]>();

  constructor(kind: KindRef<KubeObject>) {
    this.#kind = kind;
  }

  /** Whether the request is to be queued now. If its key is running, `release` may return it later. */
  admits(key: string, request: ReconcileRequest): boolean {
    const { event } = request;
    if (event?.type !== 'updated' || !isReconciledObject(event.object, this.#kind, key)) return true;
    if (event.object.metadata.generation !== event.previous.metadata.generation) return true;
    const held = this.#held.get(key);
    if (!held) return !this.#isOwnWrite(key, event);
    if (held.length === maxEventsHeld) return true;
    held.push(request);
    return false;
  }

  hold(key: string): void {
    this.#held.set(key, []);
  }

  /** Ends the hold, and returns the triggers to queue. `writes` are given only if the key has to wait. */
  release(key: string, writes: readonly SentWrite[] | undefined): ReconcileRequest[] {
    const held = this.#held.get(key) ?? [];
    this.#held.delete(key);
    const own = writes?.filter(({ request }) => isSameGroupKind(request.resource, this.#kind)) ?? [];
    const kept = writes ? [...(this.#writes.get(key) ?? []), ...own.map(stripValues)] : [];
    if (kept.length > 0) this.#writes.set(key, kept.slice(-maxWritesKept));
    else this.#writes.delete(key);
    return held;
  }

  drop(isDropped: (key: string) => boolean): void {
    deleteKeys(this.#writes, isDropped);
  }

  /** Whether the event reports one of the kept writes, and nothing else that the reconciler may care about. */
  #isOwnWrite(key: string, event: ObjectEvent & { type: 'updated' }): boolean {
    if (!this.#writes.get(key)?.some((write) => caused(write, event))) return false;
    return changedPaths(event.previous, event.object).every(
      ([part, field = '']) =>
        part === 'status' || (part === 'metadata' && ['annotations', 'finalizers', 'labels'].includes(field)),
    );
  }
}
