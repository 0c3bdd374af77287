import {
  ApiError,
  currentVersion,
  informerFlow,
  isNewer,
  KindNotFoundError,
  listAndWatch,
  type Connection,
  type ListRequest,
  type Logger,
  type ReflectorEvent,
} from '@keelson/client';
import type { FieldManagers } from '@keelson/fields';
import { describeObject, formatKey, formatKind, isOptional, type StoredObject } from '@keelson/resource';
import { jitteredBackoff, pause, shareNextRun, toError, type Clock, type Signal } from '@keelson/timing';
import { BehaviorSubject, firstValueFrom, fromEvent, Subject, takeUntil, type Subscription } from 'rxjs';
import { Indexes } from './indexes.js';
import { Listing } from './listing.js';
import { isKeyField, type InformerScope } from './scope.js';
import type { Sequence } from './sequence.js';
import { Store, type ObjectEvent } from './store.js';
import { trim } from './trim.js';

/** What the informers of one cache share. */
export interface InformerContext {
  connection: Connection;
  sequence: Sequence;
  fieldManagers: FieldManagers;
  log: Logger;
  stallTimeout?: number | undefined;
  syncTimeout?: number | undefined;
}

export type InformerState =
  | { name: 'syncing' | 'watching' }
  /** `waiting`: the kind is not served. `refused`: asking again will not help until someone acts. */
  | { name: 'waiting' | 'refused' | 'broken'; error: Error; since: number };

export type InformerEvent = ObjectEvent & {
  /** For an object that existed before the informer started, or before the subscriber came. */
  initial?: boolean;
  /** It was found by comparing two lists, so it may stand for several writes. */
  relisted?: boolean;
};

/** The watch never clears some overrides, such as the deletion of an object that it has not seen. Above this many, they are expired. */
const overridesToExpire = 100;

/** The server starts to cache a new CRD at the first request for it, and turns watches away until that is done. */
const warmUpsExpected = 3;

/** Keeps one store filled from one list-and-watch, and announces each change. */
export class Informer {
  readonly scope: InformerScope;
  readonly store: Store;
  readonly events = new Subject<InformerEvent>();
  /** Emits as each list begins. */
  readonly listings = new Subject<void>();
  readonly state = new BehaviorSubject<InformerState>({ name: 'syncing' });
  /** When its first sync last got further than ever before, by `clock.monotonic()`. */
  progressedAt = -Infinity;
  /** The generation of its partition when the list began that the store holds. */
  listedGeneration = 0;
  readonly #context: InformerContext;
  #subscription: Subscription;
  /** While a grown partition is listed, the earlier watch goes on, so that work on the other shards does not stop. */
  #outgoing: Subscription | undefined;
  /** The earlier watch had reached this version, so the new one repeats events until it gets there. */
  #repeatsUntil: string | undefined;
  /** Whether `#subscription` is listing, or is about to. */
  #expectsList = true;
  #itemsListed = 0;
  #mostListed = 0;
  #listing: Listing | undefined;
  /** Emits as each list ends: whether it succeeded. */
  readonly #listEnds = new Subject<boolean>();
  #hasListed = false;
  #recheckRetries = 0;
  #warmUps = 0;
  readonly #stopped = new AbortController();
  #isFilled = false;

  constructor(context: InformerContext, scope: InformerScope) {
    const { sequence } = context;
    this.scope = scope;
    this.#context = context;
    const indexes = new Indexes((err, object) =>
      context.log.error(
        { err },
        `An index function threw on ${describeObject(object)}, so that index omits it`,
      ),
    );
    this.store = new Store({ sequence, indexes, hasSelector: this.hasSelector });
    this.#subscription = this.#subscribe();
    scope.partition?.shrunk
      .pipe(takeUntil(fromEvent(this.#stopped.signal, 'abort')))
      .subscribe(() => this.#shrink());
  }

  /** Whether the store can answer reads. It does through an outage, with what it last knew. */
  get isFilled(): boolean {
    return this.#isFilled;
  }

  /** Whether an object can leave the store and still exist. */
  get hasSelector(): boolean {
    const { labels, fields, partition } = this.scope;
    return labels.length > 0 || fields.some(({ field }) => !isKeyField(field)) || partition !== undefined;
  }

  /** False for an object of another replica's shard. */
  keeps(object: StoredObject): boolean {
    return this.scope.partition?.includes(object) ?? true;
  }

  describe(): string {
    const { kind, namespace } = this.scope;
    return formatKind(kind) + (namespace ? ` in namespace ${namespace}` : '');
  }

  stop(): void {
    this.#stopped.abort();
    this.#subscription.unsubscribe();
    this.#endOutgoing();
    this.#isFilled = false;
    this.#listEnds.complete();
    this.events.complete();
    this.listings.complete();
    this.state.complete();
  }

  /** Stops answering reads until a new list has arrived. For a store that may be stale, and cannot be checked. */
  relist(): void {
    if (!this.#isFilled) return;
    this.#isFilled = false;
    this.#subscription.unsubscribe();
    this.#endOutgoing();
    this.#subscription = this.#subscribe();
    if (this.state.value.name === 'watching') this.state.next({ name: 'syncing' });
  }

  /** Returns `object` in the form that is cached. It may change `object`, so pass a private copy. */
  trim(object: StoredObject, managedFields = object.metadata.managedFields): StoredObject {
    const trimmed = trim(object, this.scope, (err) =>
      this.#context.log.error(
        { err },
        `The cache's transform failed on ${describeObject(object)}, which is cached whole`,
      ),
    );
    this.#context.fieldManagers.add(trimmed, managedFields);
    return trimmed;
  }

  /** A request for all that this informer holds. */
  async listRequest(signal?: Signal): Promise<ListRequest> {
    const { kind, namespace, labels, fields, metadataOnly } = this.scope;
    const resource = await this.#context.connection.discovery.resolve(kind, signal);
    return { resource, namespace, labels, fields, metadataOnly, signal };
  }

  /**
   * Marks as dirty every key that a fresh list shows otherwise, so that no later read is older than this call.
   * Resolves to whether that worked. Shards arrive in bunches, and their calls share one list.
   */
  readonly recheck = shareNextRun(() => this.#recheck(0));

  /** As `recheck`, after a delay that grows with each failure. */
  readonly retryRecheck = shareNextRun(async () => {
    const delay = jitteredBackoff(this.#recheckRetries, 100, 2000);
    await pause(delay, this.#stopped.signal, this.#context.connection.clock);
    return this.#recheck(this.#recheckRetries + 1);
  });

  async #recheck(retries: number): Promise<boolean> {
    const { connection, log } = this.#context;
    this.#recheckRetries = retries;
    if (this.listedGeneration < (this.scope.partition?.generation ?? 0)) return this.#reload();
    try {
      const keys = this.#isFilled ? await this.findDifferences(() => this.store.entries()) : [];
      for (const key of keys) this.store.markDirty(key);
      return true;
    } catch (error) {
      if (retries > 0 || connection.closed.aborted) return false;
      log.warn(
        `The cache of ${this.describe()} cannot be checked, so the reconciles that read it wait. ${toError(error).message}`,
      );
      return false;
    }
  }

  /**
   * Lists again, for a partition that has grown. Meanwhile the store goes on answering for the part that it has.
   * A list that has failed is not begun afresh, as its reflector knows when and how to try again.
   */
  async #reload(): Promise<boolean> {
    const { generation = 0 } = this.scope.partition ?? {};
    const isAbsent = (): boolean => this.state.value.name === 'waiting' && !this.#listing;
    while (this.listedGeneration < generation && !this.#stopped.signal.aborted && !isAbsent()) {
      if (!this.#expectsList) {
        this.#outgoing = this.#subscription;
        this.#subscription = this.#subscribe();
      }
      if (!(await firstValueFrom(this.#listEnds, { defaultValue: true }))) return false;
    }
    return true;
  }

  #shrink(): void {
    this.store.forget((object) => !this.keeps(object));
    for (const [key, object] of this.#listing?.objects ?? [])
      if (!this.keeps(object)) this.#listing?.objects.delete(key);
  }

  /** Lists the server's versions, and then resolves to the keys for which `getCached` gives another, or none. */
  async findDifferences(
    getCached: () => Iterable<[string, StoredObject]>,
    { streams } = this.#context.connection,
  ): Promise<string[]> {
    const formatVersion = ({ metadata }: StoredObject): string =>
      `${metadata.uid} ${metadata.resourceVersion}`;
    const listed = new Map<string, string>();
    const request = { ...(await this.listRequest()), metadataOnly: true, flow: informerFlow };
    await streams.listEach(request, {}, (object) => {
      if (this.keeps(object)) listed.set(formatKey(object.metadata), formatVersion(object));
    });
    const keys = new Set(listed.keys());
    for (const [key, object] of getCached()) {
      if (listed.get(key) === formatVersion(object)) keys.delete(key);
      else keys.add(key);
    }
    return [...keys];
  }

  #subscribe(): Subscription {
    const { connection, stallTimeout } = this.#context;
    this.#expectsList = true;
    const subscription = listAndWatch(connection, { ...this.scope, stallTimeout }).subscribe((event) =>
      subscription === this.#outgoing ? this.#receiveOutgoing(event) : this.#receive(event),
    );
    return subscription;
  }

  #endOutgoing(): void {
    this.#outgoing?.unsubscribe();
    this.#outgoing = undefined;
  }

  #receiveOutgoing(event: ReflectorEvent): void {
    // A watch that cannot be resumed is not worth a list of its own.
    if (event.type === 'listing') this.#endOutgoing();
    else if (event.type === 'failed') this.#fail(event.error);
    else this.#receive(event);
  }

  /** A list that fails and starts again makes no progress until it has passed its earlier attempts. */
  #noteProgress(listed: number): void {
    if (this.#hasListed || listed <= this.#mostListed) return;
    this.#mostListed = listed;
    this.progressedAt = this.#context.connection.clock.monotonic();
  }

  #receive(event: ReflectorEvent): void {
    switch (event.type) {
      case 'listing':
        this.#listing = new Listing(this.#context.sequence.tick(), this.scope.partition?.generation ?? 0);
        this.#expectsList = true;
        this.#itemsListed = 0;
        this.listings.next();
        break;
      case 'item': {
        const key = formatKey(event.object.metadata);
        if (this.keeps(event.object))
          this.#listing?.objects.set(key, this.store.intern(key, this.trim(event.object)));
        this.#noteProgress(++this.#itemsListed);
        break;
      }
      case 'listed':
        this.#noteProgress(Infinity);
        this.#replace(event.version);
        break;
      case 'watching':
        this.#recover();
        break;
      case 'BOOKMARK':
        if (!this.#isRepeat(event.object)) this.store.advance(event.object.metadata.resourceVersion);
        break;
      case 'failed':
        this.#listing = undefined;
        if (!this.#outgoing) this.#fail(event.error);
        else
          this.#context.log.warn(
            `Cannot list the new shards, and retrying: ${this.describe()}. ${event.error.message}`,
          );
        // A kind that is not served has no object to load.
        this.#listEnds.next(event.error instanceof KindNotFoundError);
        break;
      default:
        if (!this.#isRepeat(event.object)) this.#observe(event.object, event.type === 'DELETED');
    }
  }

  #isRepeat({ metadata }: StoredObject): boolean {
    return this.#repeatsUntil !== undefined && !isNewer(metadata.resourceVersion, this.#repeatsUntil);
  }

  #observe(object: StoredObject, isDeletion: boolean): void {
    this.#listing?.noteChange(object);
    if (this.keeps(object)) {
      // The response to this process's own write has often brought the same version.
      const known = this.store.intern(formatKey(object.metadata), object);
      const changes = this.store.observe(known === object ? this.trim(object) : known, isDeletion);
      for (const change of changes) this.events.next(change);
      return;
    }
    // As the server does for a label selector, an object that leaves is reported as deleted, in its last state inside.
    const previous = this.store.watched.get(formatKey(object.metadata));
    this.store.observe(object, true);
    if (previous) this.events.next({ type: 'deleted', object: previous });
  }

  #replace(version: string): void {
    if (!this.#listing) return;
    this.#endOutgoing();
    const { objects, askedAt } = this.#listing;
    const reached = this.#listing.catchUp(version, this.store.watched);
    this.#repeatsUntil = reached === version ? undefined : reached;
    const changes: InformerEvent[] = this.store.replace(objects, reached, askedAt);
    const initial = !this.#hasListed;
    this.listedGeneration = this.#listing.generation;
    this.#listing = undefined;
    this.#expectsList = false;
    this.#hasListed = this.#isFilled = true;
    for (const change of changes) {
      change[initial ? 'initial' : 'relisted'] = true;
      this.events.next(change);
    }
    this.#listEnds.next(true);
  }

  #recover(): void {
    const was = this.state.value;
    this.#warmUps = 0;
    if ('error' in was) this.#context.log.info(`Watching ${this.describe()} again`);
    if (was.name !== 'watching') this.state.next({ name: 'watching' });
    // A failure here shows in the watch too, and the next watch tries again.
    if (this.store.overrideCount > overridesToExpire) this.#expireOverrides().catch(() => undefined);
  }

  async #expireOverrides(): Promise<void> {
    const askedAt = this.#context.sequence.tick();
    this.store.expireAt(await currentVersion(this.#context.connection, await this.listRequest()), askedAt);
  }

  #fail(error: Error): void {
    const was = this.state.value;
    const isUnstarted = was.name === 'syncing' || was.name === 'waiting';
    if (isUnstarted && isWarmingUp(error) && ++this.#warmUps <= warmUpsExpected) return;
    const state = failedState(error, was, this.#context.connection.clock);
    // The store stays as it was: a 404 from a starting server is no proof that the objects are gone.
    if (state.name === 'waiting') this.#isFilled = false;
    if (was.name !== state.name) {
      const { log } = this.#context;
      if (state.name !== 'waiting')
        log.warn(`Cannot watch, and retrying: ${this.describe()}. ${error.message}`);
      else if (isOptional(this.scope.kind))
        log.info(`Going on without ${this.describe()}, which is not served`);
      else log.warn(`Waiting for ${this.describe()}. ${error.message}`);
    }
    this.state.next(state);
  }
}

function isWarmingUp(error: Error): boolean {
  return error instanceof ApiError && error.code === 429 && error.message.includes('initializing');
}

export function failedState(error: Error, was: InformerState, clock: Clock): InformerState {
  // The time for which a kind was absent is no time for which its watch was broken.
  const since = 'since' in was && was.name !== 'waiting' ? was.since : clock.monotonic();
  if (error instanceof KindNotFoundError) return { name: 'waiting', error, since };
  const isRefusal = error instanceof ApiError && [400, 401, 403, 405].includes(error.code);
  return { name: isRefusal ? 'refused' : 'broken', error, since };
}
