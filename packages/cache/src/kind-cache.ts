import {
  formatKind,
  isOptional,
  parseLabels,
  type Index,
  type LabelSelection,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import { abortable, Cancellation, jitteredBackoff, pause, toError, type Signal } from '@keelson/timing';
import { BehaviorSubject, first, firstValueFrom, Subject, type Observable } from 'rxjs';
import {
  failedState,
  Informer,
  type InformerContext,
  type InformerEvent,
  type InformerState,
} from './informer.js';
import type { Partition } from './partition.js';
import { Reader, type Query } from './reader.js';
import { toSelection, type KindScope } from './scope.js';

/** From the least healthy state to the healthiest. */
const precedence: InformerState['name'][] = ['refused', 'waiting', 'broken', 'syncing', 'watching'];

/** All that is cached of one kind: an informer for each namespace in scope, or one for the whole cluster. */
export class KindCache {
  readonly scope: KindScope;
  readonly partition: Partition | undefined;
  /** Whether its namespaces are followed by label. They are then tenants, and the failure of one is its own. */
  readonly followsLabels: boolean;
  /** The least healthy state among this kind's informers, leaving out the failures of tenants. */
  readonly state = new BehaviorSubject<InformerState>({ name: 'syncing' });
  readonly #context: InformerContext;
  readonly #changes = new Subject<InformerEvent>();
  /** By namespace, with `''` for all. */
  readonly #readers = new Map<string, Reader>();
  readonly #indexUsers = new Map<Index, number>();
  /** The informers in each state, so that thousands of them need not be searched at each change. */
  readonly #byState = new Map<InformerState['name'], Set<Informer>>();
  readonly #stopped = new AbortController();
  #namespaces: Informer | undefined;
  /** Whether the kind was namespaced when its informers started. Set only if the cache is limited to some namespaces. */
  #wasNamespaced: boolean | undefined;
  /** The state to report until the informers exist. */
  #opening: InformerState | undefined = { name: 'syncing' };

  constructor(context: InformerContext, scope: KindScope, partition?: Partition) {
    this.scope = scope;
    this.partition = partition;
    this.followsLabels = typeof scope.namespaces === 'object' && 'labels' in scope.namespaces;
    this.#context = context;
    void this.#open();
  }

  get readers(): Iterable<Reader> {
    return this.#readers.values();
  }

  get informers(): Informer[] {
    const informers = [...this.#readers.values()].map(({ informer }) => informer);
    return this.#namespaces ? [this.#namespaces, ...informers] : informers;
  }

  /** Each change from now on. The objects are the store's own. */
  get changes(): Observable<InformerEvent> {
    return this.#changes;
  }

  /** The objects as the watches have delivered them, without this process's later writes. */
  objects(): StoredObject[] {
    return [...this.#readers.values()].flatMap(({ informer }) => [...informer.store.watched.values()]);
  }

  /** The reader whose store covers a namespace (or all of them), even if it cannot answer reads yet. */
  findReader(namespace: string | undefined): Reader | undefined {
    return this.#readers.get('') ?? this.#readers.get(namespace ?? '');
  }

  /** Whether the informer is that of one namespace among those followed by label. */
  isTenant({ scope }: Informer): boolean {
    return this.followsLabels && scope.namespace !== undefined;
  }

  /** Whether this namespace is followed by label, and cannot be read yet. */
  isWaitingIn(namespace: string | undefined): boolean {
    const informer = this.findReader(namespace)?.informer;
    return informer !== undefined && this.isTenant(informer) && !informer.isFilled;
  }

  /** The reader whose store covers a namespace (or all of them), if it can answer reads yet. */
  readerFor(namespace: string | undefined): Reader | undefined {
    const reader = this.findReader(namespace);
    return reader?.informer.isFilled ? reader : undefined;
  }

  /** The store's own object, or `undefined` when it is absent or out of scope. */
  peek(key: ObjectKey, signal?: Signal): Promise<StoredObject | undefined> {
    return this.readerFor(key.namespace)?.get(key, signal) ?? Promise.resolve(undefined);
  }

  /** The store's own objects in key order, or `undefined` when the query reaches outside the scope. */
  async list(query: Query): Promise<StoredObject[] | undefined> {
    const reader = this.readerFor(query.namespace);
    if (!reader?.covers(query)) return undefined;
    return (await reader.list(query)).sort(([a], [b]) => (a < b ? -1 : 1)).map(([, object]) => object);
  }

  /** Returns the function that takes the index away again. */
  addIndex(index: Index): () => void {
    const count = (change: number): number => {
      const users = (this.#indexUsers.get(index) ?? 0) + change;
      if (users > 0) this.#indexUsers.set(index, users);
      else this.#indexUsers.delete(index);
      return users;
    };
    if (count(1) === 1)
      for (const { informer } of this.readers) informer.store.indexes.add(index, informer.store.entries());
    return () => {
      if (count(-1) === 0) for (const { informer } of this.readers) informer.store.indexes.remove(index);
    };
  }

  /**
   * Resolves once the kind is watched, or is found not to be served yet. Rejects at once if the server refuses,
   * and when the sync makes no progress for `patience` or `cache.syncTimeout`.
   */
  async untilStarted(signal?: Signal, patience = Infinity): Promise<void> {
    const syncTimeout = Math.min(patience, this.#context.syncTimeout ?? 120_000);
    const { clock } = this.#context.connection;
    const decided = firstValueFrom(
      this.state.pipe(first(({ name }) => name !== 'syncing' && name !== 'broken', undefined)),
    );
    const explain = (): Error => {
      const { value } = this.state;
      const reason =
        'error' in value ? value.error.message : 'Raise cache.syncTimeout, or narrow it with cache.scopes.';
      return new Error(
        `The cache of ${formatKind(this.scope.kind)} did not sync within ${syncTimeout} ms. ${reason}`,
      );
    };
    const stalled = new Cancellation();
    const check = (): void => {
      const progressedAt = this.informers.reduce(
        (last, each) => Math.max(last, each.progressedAt),
        -Infinity,
      );
      const remaining = progressedAt + syncTimeout - clock.monotonic();
      if (remaining > 0) cancelTimer = clock.setTimer(check, remaining);
      else stalled.abort(explain());
    };
    let cancelTimer = clock.setTimer(check, syncTimeout);
    const state = await abortable(abortable(decided, signal), stalled).finally(() => cancelTimer());
    if (state?.name === 'refused') throw state.error;
  }

  stop(): void {
    this.#stopped.abort();
    for (const informer of this.informers) informer.stop();
    this.#readers.clear();
    this.#changes.complete();
    this.state.complete();
  }

  async #open(): Promise<void> {
    const { namespaces = 'all' } = this.scope;
    if (namespaces !== 'all') this.#wasNamespaced = await this.#isNamespaced();
    if (this.#stopped.signal.aborted) return;
    if (namespaces === 'all' || !this.#wasNamespaced) this.#startInformer('');
    else if ('labels' in namespaces) this.#followNamespaces(namespaces.labels);
    else for (const namespace of new Set(namespaces)) this.#startInformer(namespace);
    this.#opening = undefined;
    this.#publishState();
  }

  /** A CRD that is made again may have the other scope, which calls for other informers. */
  #followScope(): void {
    const isNamespaced = this.#context.connection.discovery.known(this.scope.kind)?.namespaced;
    if (
      this.#wasNamespaced === undefined ||
      isNamespaced === undefined ||
      isNamespaced === this.#wasNamespaced
    )
      return;
    this.#opening = { name: 'syncing' };
    this.#namespaces?.stop();
    this.#namespaces = undefined;
    for (const namespace of [...this.#readers.keys()]) this.#stopInformer(namespace);
    void this.#open();
  }

  async #isNamespaced(): Promise<boolean> {
    const { signal } = this.#stopped;
    const { kind } = this.scope;
    const { clock } = this.#context.connection;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        return (await this.#context.connection.discovery.resolve(kind, signal)).namespaced;
      } catch (thrown) {
        const error = toError(thrown);
        if (error === signal.reason) break;
        this.#opening = failedState(error, this.state.value, clock);
        const level = this.#opening.name === 'waiting' && isOptional(kind) ? 'info' : 'warn';
        if (failures === 0) this.#context.log[level](`Waiting for ${formatKind(kind)}. ${error.message}`);
        this.#publishState();
        await pause(jitteredBackoff(failures, 100, 2000), signal, clock);
      }
    }
    return false;
  }

  #followNamespaces(labels: LabelSelection): void {
    const scope = {
      kind: { apiVersion: 'v1', kind: 'Namespace' },
      labels: parseLabels(labels),
      fields: [],
      metadataOnly: true,
    };
    this.#namespaces = new Informer(this.#context, scope);
    this.#namespaces.events.subscribe(({ type, object }) => {
      if (type === 'added') this.#startInformer(object.metadata.name);
      if (type === 'deleted') this.#stopInformer(object.metadata.name);
    });
    this.#followState(this.#namespaces);
  }

  #startInformer(namespace: string): void {
    const scope = {
      ...toSelection(this.scope),
      namespace: namespace || undefined,
      partition: this.partition,
    };
    const informer = new Informer(this.#context, scope);
    for (const index of this.#indexUsers.keys()) informer.store.indexes.add(index, []);
    this.#readers.set(namespace, new Reader(this.#context, informer));
    informer.events.subscribe((event) => this.#changes.next(event));
    informer.listings.subscribe(() => this.#followScope());
    this.#followState(informer);
  }

  #stopInformer(namespace: string): void {
    const informer = this.#readers.get(namespace)?.informer;
    this.#readers.delete(namespace);
    informer?.stop();
    // Subscribers see the namespace's objects go, as they do when an object leaves a label selector.
    for (const object of informer?.store.watched.values() ?? [])
      this.#changes.next({ type: 'deleted', object });
    this.#publishState();
  }

  #followState(informer: Informer): void {
    const forget = (): void => {
      for (const [name, informers] of this.#byState)
        if (informers.delete(informer) && informers.size === 0) this.#byState.delete(name);
    };
    informer.state.subscribe({
      next: ({ name }) => {
        const isOwnFailure = this.isTenant(informer) && (name === 'refused' || name === 'broken');
        forget();
        if (!isOwnFailure)
          this.#byState.set(name, (this.#byState.get(name) ?? new Set<Informer>()).add(informer));
        this.#publishState();
      },
      complete: forget,
    });
  }

  #publishState(): void {
    for (const name of precedence) {
      const [informer] = this.#byState.get(name) ?? [];
      const state = informer?.state.value ?? (this.#opening?.name === name ? this.#opening : undefined);
      if (state) {
        this.state.next(state);
        return;
      }
    }
    this.state.next({ name: 'watching' });
  }
}
