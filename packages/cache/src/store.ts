import { isNewer, isOrdered } from '@keelson/client';
import { formatKey, type StoredObject } from '@keelson/resource';
import type { Sequence } from './sequence.js';
import type { Indexes } from './indexes.js';

/** A change as the watch saw it. A name that comes back with another uid is a `deleted` and an `added`. */
export type ObjectEvent<T = StoredObject> =
  { type: 'added'; object: T } | { type: 'updated'; object: T; previous: T } | { type: 'deleted'; object: T };

/** What this process knows of a key ahead of the watch. */
interface Override {
  /** `known`: as of the version `until`. `deleted`: `uid` is gone. `stale`: only the server can say. */
  state: 'known' | 'deleted' | 'stale';
  object: StoredObject | undefined;
  /** When it was learnt. */
  at: number;
  /** It is dropped once the watch has reached this version. */
  until?: string;
  uid?: string;
  /** Of a stale key: when the request began that `object` came from. */
  askedAt?: number;
}

/**
 * The objects of one informer, in two layers. The lower is exactly what the watch has delivered, and is
 * the source of events, so none is lost for looking like our own write. Overrides lie on top, for reads.
 */
export class Store {
  readonly indexes: Indexes;
  readonly #sequence: Sequence;
  readonly #hasSelector: boolean;
  readonly #overrides = new Map<string, Override>();
  readonly #stale = new Set<string>();
  #watched = new Map<string, StoredObject>();
  #position: string | undefined;

  constructor(options: { sequence: Sequence; indexes: Indexes; hasSelector: boolean }) {
    this.indexes = options.indexes;
    this.#sequence = options.sequence;
    this.#hasSelector = options.hasSelector;
  }

  /** As the watch has delivered them. */
  get watched(): ReadonlyMap<string, StoredObject> {
    return this.#watched;
  }

  /** The keys that have to be fetched before they are read. */
  get stale(): ReadonlySet<string> {
    return this.#stale;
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
      // Another uid may be a successor or a predecessor. Under a selector, DELETED may mean only that it left.
      if (received.metadata.uid !== override.uid) this.markStale(key);
      else if (isDeletion && !this.#hasSelector) this.#override(key, undefined);
    }
    return object ? changes(previous, object) : [{ type: 'deleted', object: received }];
  }

  /** Takes a bookmark. */
  advance(version: string): void {
    this.#position = version;
    for (const [key, override] of this.#overrides)
      if (this.#isOvertaken(override)) this.#override(key, undefined);
  }

  /** Takes a whole list. `askedAt` is when it was asked for, if it was a consistent read. */
  replace(objects: Map<string, StoredObject>, version: string, askedAt = 0): ObjectEvent[] {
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

    // Whatever its version, a consistent list is newer than all that was learnt before it: the server may have been restored.
    for (const [key, { at, state, uid }] of this.#overrides) {
      if (at < askedAt) this.#override(key, undefined);
      else if (state === 'deleted' && objects.has(key) && objects.get(key)?.metadata.uid !== uid)
        this.markStale(key);
    }
    this.advance(version);
    return events;
  }

  /** Takes the answer to a request that began at `askedAt`: at `version`, the key held `object`. */
  record(key: string, object: StoredObject | undefined, version: string, askedAt: number): void {
    const current = this.#overrides.get(key);
    const isOvertakenByDoubt = current && current.state !== 'known' && current.at > askedAt;
    if (isOvertakenByDoubt && current.state === 'deleted' && (!object || object.metadata.uid === current.uid))
      return;
    if (isOvertakenByDoubt || !isOrdered(version)) {
      // Still stale for later reads, but good enough for the read that asked.
      if (askedAt < (current?.askedAt ?? 0)) return;
      this.#override(key, { state: 'stale', object, at: current?.at ?? this.#sequence.tick(), askedAt });
    } else if (current?.state !== 'known' || !isNewer(current.until ?? '', version)) {
      const known: Override = {
        state: 'known',
        object: object && this.intern(key, object),
        at: this.#sequence.tick(),
        until: version,
      };
      this.#override(key, this.#isOvertaken(known) ? undefined : known);
    }
  }

  /** Takes the server's word that this uid is gone. */
  recordDeletion(key: string, uid: string): void {
    const [current, visible] = [this.#overrides.get(key), this.get(key)];
    const isUnambiguous = visible ? visible.metadata.uid === uid && current?.state !== 'stale' : !current;
    if (isUnambiguous)
      this.#override(key, { state: 'deleted', object: undefined, at: this.#sequence.tick(), uid });
    else this.markStale(key);
  }

  markStale(key: string): void {
    const { askedAt } = this.#overrides.get(key) ?? {};
    this.#override(key, { state: 'stale', object: this.get(key), at: this.#sequence.tick(), askedAt });
  }

  /** Lets tombstones and marks expire: the server was at `version` after `askedAt`. */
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
    if (override?.state === 'stale') this.#stale.add(key);
    else this.#stale.delete(key);
    this.indexes.update(key, visible, this.get(key));
  }
}

export function isSameVersion(a: StoredObject | undefined, b: StoredObject): a is StoredObject {
  return a?.metadata.resourceVersion === b.metadata.resourceVersion && a.metadata.uid === b.metadata.uid;
}

function changes(previous: StoredObject | undefined, object: StoredObject | undefined): ObjectEvent[] {
  if (previous && previous.metadata.uid === object?.metadata.uid) {
    const isUnchanged = previous.metadata.resourceVersion === object.metadata.resourceVersion;
    return isUnchanged ? [] : [{ type: 'updated', object, previous }];
  }
  const events: ObjectEvent[] = previous ? [{ type: 'deleted', object: previous }] : [];
  if (object) events.push({ type: 'added', object });
  return events;
}
