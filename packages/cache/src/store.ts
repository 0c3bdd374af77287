import { isNewer, isOrdered, isSameVersion } from '@keelson/client';
import { formatKey, type StoredObject } from '@keelson/resource';
import type { Sequence } from './sequence.js';
import type { Indexes } from './indexes.js';

/** A change as the watch saw it. A name that comes back with another uid is a `deleted` and an `added`. */
export type ObjectEvent<T = StoredObject> =
  { type: 'added'; object: T } | { type: 'updated'; object: T; previous: T } | { type: 'deleted'; object: T };

/** What this process knows of a key, from its own requests, before the watch has caught up. */
interface Override {
  /**
   * - `known`: the key held `object` at the version `until`.
   * - `deleted`: the object with `uid` is gone. The server reports a deletion without a version.
   * - `dirty`: a write had an unknown outcome, so the key has to be fetched before it is read.
   */
  state: 'known' | 'deleted' | 'dirty';
  object: StoredObject | undefined;
  /** When this process learnt it, by the sequence. */
  at: number;
  /** The override is dropped once the watch has reached this version. */
  until?: string;
  uid?: string;
  /** For a dirty key: when the request began that `object` came from. */
  askedAt?: number;
}

/**
 * The objects of one informer, in two layers. The lower layer is exactly what the watch has delivered. Events
 * come from it alone, so no event is lost because it looks like this process's own write. The upper layer holds
 * overrides, which let a read see a write of this process before the watch has reported it.
 */
export class Store {
  readonly indexes: Indexes;
  readonly #sequence: Sequence;
  readonly #hasSelector: boolean;
  readonly #overrides = new Map<string, Override>();
  readonly #dirty = new Set<string>();
  #watched = new Map<string, StoredObject>();
  /** The resourceVersion that the watch has reached. */
  #position: string | undefined;

  constructor(options: { sequence: Sequence; indexes: Indexes; hasSelector: boolean }) {
    this.indexes = options.indexes;
    this.#sequence = options.sequence;
    this.#hasSelector = options.hasSelector;
  }

  /** The objects as the watch has delivered them. */
  get watched(): ReadonlyMap<string, StoredObject> {
    return this.#watched;
  }

  /** The keys that have to be fetched before they are read. */
  get dirty(): ReadonlySet<string> {
    return this.#dirty;
  }

  /** When a dirty key was marked, by the sequence. Only a request that began later can clear it. */
  markedAt(key: string): number {
    return this.#overrides.get(key)?.at ?? 0;
  }

  get overrideCount(): number {
    return this.#overrides.size;
  }

  /** The store's own object: not to be changed. It keeps its identity for as long as its version lasts. */
  get(key: string): StoredObject | undefined {
    const override = this.#overrides.get(key);
    return override ? override.object : this.#watched.get(key);
  }

  *entries(): Generator<[string, StoredObject]> {
    for (const entry of this.#watched) if (!this.#overrides.has(entry[0])) yield entry;
    for (const [key, { object }] of this.#overrides) if (object) yield [key, object];
  }

  /** The stored object of the same version, if there is one, so that no version is held twice. */
  intern(key: string, object: StoredObject): StoredObject {
    const [visible, watched] = [this.get(key), this.#watched.get(key)];
    return isSameVersion(visible, object) ? visible : isSameVersion(watched, object) ? watched : object;
  }

  /** Takes a watch event. */
  observe(received: StoredObject, isDeletion: boolean): ObjectEvent[] {
    const key = formatKey(received.metadata);
    const [visible, previous] = [this.get(key), this.#watched.get(key)];
    const object = isDeletion ? undefined : this.intern(key, received);
    if (object) this.#watched.set(key, object);
    else this.#watched.delete(key);
    this.#position = received.metadata.resourceVersion;
    this.indexes.update(key, visible, this.get(key));

    const override = this.#overrides.get(key);
    if (override && this.#isOvertaken(override)) this.#override(key, undefined);
    else if (override?.state === 'deleted') {
      // An event with another uid may be of a successor or a predecessor, so only the server can say which exists.
      // Under a selector, DELETED may mean only that the object left the selection, so the override has to stay.
      if (received.metadata.uid !== override.uid) this.markDirty(key);
      else if (isDeletion && !this.#hasSelector) this.#override(key, undefined);
    }
    return object ? changes(previous, object) : [{ type: 'deleted', object: received }];
  }

  /** Drops objects with no event, as nothing has happened to them. */
  forget(isDropped: (object: StoredObject) => boolean): void {
    for (const [key, object] of this.#watched) {
      if (!isDropped(object)) continue;
      const visible = this.get(key);
      this.#watched.delete(key);
      this.indexes.update(key, visible, this.get(key));
    }
  }

  /** Takes a bookmark. */
  advance(version: string): void {
    this.#position = version;
    for (const [key, override] of this.#overrides)
      if (this.#isOvertaken(override)) this.#override(key, undefined);
  }

  /** Takes a whole list. `askedAt` is when it was asked for. */
  replace(objects: Map<string, StoredObject>, version: string, askedAt: number): ObjectEvent[] {
    const before = this.#watched;
    const events: ObjectEvent[] = [];
    const change = (
      key: string,
      previous: StoredObject | undefined,
      object: StoredObject | undefined,
    ): void => {
      if (!this.#overrides.has(key)) this.indexes.update(key, previous, object);
      if (previous) events.push(...changes(previous, object));
      else if (object) events.push({ type: 'added', object });
    };
    this.#watched = objects;
    for (const [key, previous] of before) if (!objects.has(key)) change(key, previous, undefined);
    for (const [key, object] of objects) change(key, before.get(key), object);

    // Whatever its version, a list is newer than all that was learnt before it: the server may have been restored.
    for (const [key, { at, state, uid }] of this.#overrides) {
      if (at < askedAt) this.#override(key, undefined);
      else if (state === 'deleted' && objects.has(key) && objects.get(key)?.metadata.uid !== uid)
        this.markDirty(key);
    }
    this.advance(version);
    return events;
  }

  /**
   * Takes the response to a request that began at `askedAt`: at `version`, the key held `object`. Responses
   * arrive in any order, and race with the watch, so this has to decide which news is the latest.
   */
  record(key: string, object: StoredObject | undefined, version: string, askedAt: number): void {
    const current = this.#overrides.get(key);
    // A deletion or a dirty mark has no version. If it came after the request began, it may be newer than the response.
    const mayBeOutdated = current !== undefined && current.state !== 'known' && current.at > askedAt;

    // 1. The response shows nothing, or the very object that has been deleted since. The deletion stands.
    if (mayBeOutdated && current.state === 'deleted' && (!object || object.metadata.uid === current.uid))
      return;

    // The response cannot be ordered against what is known, or against the watch if versions are opaque.
    if (mayBeOutdated || !isOrdered(version)) {
      // 2. A request that began later has been answered already.
      if (askedAt < (current?.askedAt ?? 0)) return;
      // 3. The response is good enough for the read that asked for it, but later reads have to fetch again.
      this.#override(key, { state: 'dirty', object, at: current?.at ?? this.#sequence.tick(), askedAt });
      return;
    }

    // 4. A response with a newer version came first.
    if (current?.state === 'known' && isNewer(current.until ?? '', version)) return;

    // 5. The response is the latest news. It is needed only until the watch has reached its version.
    const known: Override = {
      state: 'known',
      object: object && this.intern(key, object),
      at: this.#sequence.tick(),
      until: version,
    };
    this.#override(key, this.#isOvertaken(known) ? undefined : known);
  }

  /** Takes the response to a delete: the object with this uid is gone. */
  recordDeletion(key: string, uid: string): void {
    const [current, visible] = [this.#overrides.get(key), this.get(key)];
    // Unless the store shows that very object, or has no news of the key at all, a successor may hold the name.
    const isUnambiguous = visible ? visible.metadata.uid === uid && current?.state !== 'dirty' : !current;
    if (isUnambiguous)
      this.#override(key, { state: 'deleted', object: undefined, at: this.#sequence.tick(), uid });
    else this.markDirty(key);
  }

  markDirty(key: string): void {
    const { askedAt } = this.#overrides.get(key) ?? {};
    this.#override(key, { state: 'dirty', object: this.get(key), at: this.#sequence.tick(), askedAt });
  }

  /** The server was at `version` after `askedAt`. So once the watch reaches it, all earlier overrides can go. */
  expireAt(version: string, askedAt: number): void {
    if (!isOrdered(version)) return;
    for (const override of this.#overrides.values()) if (override.at < askedAt) override.until ??= version;
    if (this.#position !== undefined) this.advance(this.#position);
  }

  #isOvertaken({ until }: Override): boolean {
    return until !== undefined && this.#position !== undefined && !isNewer(until, this.#position);
  }

  #override(key: string, override: Override | undefined): void {
    const visible = this.get(key);
    if (override) this.#overrides.set(key, override);
    else this.#overrides.delete(key);
    if (override?.state === 'dirty') this.#dirty.add(key);
    else this.#dirty.delete(key);
    this.indexes.update(key, visible, this.get(key));
  }
}

function changes(previous: StoredObject | undefined, object: StoredObject | undefined): ObjectEvent[] {
  if (previous && object && previous.metadata.uid === object.metadata.uid) {
    return isSameVersion(previous, object) ? [] : [{ type: 'updated', object, previous }];
  }
  const events: ObjectEvent[] = previous ? [{ type: 'deleted', object: previous }] : [];
  if (object) events.push({ type: 'added', object });
  return events;
}
