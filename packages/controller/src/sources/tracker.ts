import type { Cache, CacheHandle, KindCache } from '@keelson/cache';
import {
  formatKey,
  formatKind,
  parseKey,
  type KindRef,
  type KubeObject,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import type { Signal } from '@keelson/timing';
import type { Subscription } from 'rxjs';
import type { ReconcileRequest } from './request.js';

interface Tracked {
  handle: CacheHandle;
  /** The keys whose reconciles read the object. */
  readers: Set<string>;
}

export function trackingId(kind: KindRef<KubeObject>, key: ObjectKey): string {
  return `${formatKind(kind)} ${formatKey(key)}`;
}

/** Watches single objects for as long as the last reconcile of some key read them. */
export class Tracker {
  readonly #cache: Pick<Cache, 'acquireObject'>;
  readonly #onChange: (request: ReconcileRequest) => void;
  readonly #tracked = new Map<string, Tracked>();
  readonly #idsByReader = new Map<string, Set<string>>();
  // One subscription for each cache, however many objects are tracked through it.
  readonly #listeners = new Map<KindCache, { subscription: Subscription; users: number }>();

  constructor(cache: Pick<Cache, 'acquireObject'>, onChange: (request: ReconcileRequest) => void) {
    this.#cache = cache;
    this.#onChange = onChange;
  }

  /** The cache's own object. Rejects when the kind is missing or may not be watched. */
  async read(
    reader: string,
    kind: KindRef<KubeObject>,
    key: ObjectKey,
    signal: Signal,
  ): Promise<StoredObject | undefined> {
    signal.throwIfAborted();
    const id = trackingId(kind, key);
    const tracked = this.#tracked.get(id) ?? this.#watch(id, kind, key);
    const { kindCache } = tracked.handle;
    tracked.readers.add(reader);
    this.#idsByReader.set(reader, (this.#idsByReader.get(reader) ?? new Set<string>()).add(id));
    try {
      if (!kindCache.readerFor(key.namespace) || kindCache.state.value.name === 'refused')
        await kindCache.untilStarted(signal);
      const state = kindCache.state.value;
      if (state.name === 'waiting') throw state.error;
    } catch (error) {
      // Without this informer the retry of the reconcile starts afresh, and does not wait out the informer's backoff.
      this.#untrack(reader, id);
      throw error;
    }
    return kindCache.peek(key, signal);
  }

  /** Stops following for the key `reader` every object but these. */
  keepOnly(reader: string, ids?: ReadonlySet<string>): void {
    for (const id of this.#idsByReader.get(reader) ?? []) if (!ids?.has(id)) this.#untrack(reader, id);
  }

  drop(isDropped: (reader: string) => boolean): void {
    for (const reader of this.#idsByReader.keys()) if (isDropped(reader)) this.keepOnly(reader);
  }

  #watch(id: string, kind: KindRef<KubeObject>, key: ObjectKey): Tracked {
    const tracked = { handle: this.#cache.acquireObject(kind, key), readers: new Set<string>() };
    const { kindCache } = tracked.handle;
    const listener = this.#listeners.get(kindCache) ?? { users: 0, subscription: this.#listen(kindCache) };
    listener.users++;
    this.#listeners.set(kindCache, listener);
    this.#tracked.set(id, tracked);
    return tracked;
  }

  #listen(kindCache: KindCache): Subscription {
    return kindCache.changes.subscribe((event) => {
      // The reconcile that asked for the object is about to read this very state.
      if (event.initial) return;
      const readers =
        this.#tracked.get(trackingId(kindCache.scope.kind, event.object.metadata))?.readers ?? [];
      for (const reader of readers) this.#onChange({ key: parseKey(reader), event });
    });
  }

  #untrack(reader: string, id: string): void {
    const ids = this.#idsByReader.get(reader);
    if (ids?.delete(id) && ids.size === 0) this.#idsByReader.delete(reader);
    const tracked = this.#tracked.get(id);
    if (!tracked?.readers.delete(reader) || tracked.readers.size > 0) return;

    const { kindCache } = tracked.handle;
    const listener = this.#listeners.get(kindCache);
    if (listener && --listener.users === 0) {
      listener.subscription.unsubscribe();
      this.#listeners.delete(kindCache);
    }
    this.#tracked.delete(id);
    tracked.handle.release();
  }
}
