import { untilStarted, type Cache, type CacheHold, type KindCache } from '@keelson/cache';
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
import type { Trigger } from './sources.js';

interface Tracked {
  hold: CacheHold;
  /** The keys whose passes read it. */
  readers: Set<string>;
}

export function trackingId(kind: KindRef<KubeObject>, key: ObjectKey): string {
  return `${formatKind(kind)} ${formatKey(key)}`;
}

/** Watches single objects for as long as some key's last pass read them. */
export class Tracker {
  readonly #cache: Cache;
  readonly #onChange: (trigger: Trigger) => void;
  readonly #tracked = new Map<string, Tracked>();
  readonly #idsByReader = new Map<string, Set<string>>();
  // One subscription for each cache, however many objects are tracked through it.
  readonly #listeners = new Map<KindCache, { subscription: Subscription; users: number }>();

  constructor(cache: Cache, onChange: (trigger: Trigger) => void) {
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
    const { kindCache } = tracked.hold;
    tracked.readers.add(reader);
    this.#idsByReader.set(reader, (this.#idsByReader.get(reader) ?? new Set<string>()).add(id));
    try {
      if (!kindCache.readerFor(key.namespace) || kindCache.state.value.name === 'refused') {
        await untilStarted(kindCache, this.#cache, signal);
      }
      const state = kindCache.state.value;
      if (state.name === 'waiting') throw state.error;
    } catch (error) {
      // The retry of the pass starts afresh, and does not wait out this informer's backoff.
      this.#untrack(reader, id);
      throw error;
    }
    return kindCache.peek(key, signal);
  }

  /** Ends `reader`'s interest in all but these. */
  keepOnly(reader: string, ids?: ReadonlySet<string>): void {
    for (const id of this.#idsByReader.get(reader) ?? []) if (!ids?.has(id)) this.#untrack(reader, id);
  }

  drop(isDropped: (reader: string) => boolean): void {
    for (const reader of this.#idsByReader.keys()) if (isDropped(reader)) this.keepOnly(reader);
  }

  #watch(id: string, kind: KindRef<KubeObject>, key: ObjectKey): Tracked {
    const tracked = { hold: this.#cache.holdObject(kind, key), readers: new Set<string>() };
    const { kindCache } = tracked.hold;
    const listener = this.#listeners.get(kindCache) ?? { users: 0, subscription: this.#listen(kindCache) };
    listener.users++;
    this.#listeners.set(kindCache, listener);
    this.#tracked.set(id, tracked);
    return tracked;
  }

  #listen(kindCache: KindCache): Subscription {
    return kindCache.changes.subscribe((event) => {
      // The pass that asked for the object is about to read this very state.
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

    const { kindCache } = tracked.hold;
    const listener = this.#listeners.get(kindCache);
    if (listener && --listener.users === 0) {
      listener.subscription.unsubscribe();
      this.#listeners.delete(kindCache);
    }
    this.#tracked.delete(id);
    tracked.hold.release();
  }
}
