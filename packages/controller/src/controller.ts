import { setMaxListeners } from 'node:events';
import { untilStarted, type CacheHold, type KindCache } from '@keelson/cache';
import { ApiClient, type Logger } from '@keelson/client';
import {
  formatKey,
  formatKind,
  groupOf,
  type KindRef,
  type KubeObject,
  type ObjectKey,
} from '@keelson/resource';
import { abortable, longestTimer } from '@keelson/timing';
import { combineLatest, Subscription } from 'rxjs';
import { readDefinition, findSharedNameWarning, includesKind, type Definition } from './definition.js';
import { EventRecorder } from './event-recorder.js';
import { FightDetector } from './fight-detector.js';
import type { ControllerReport, ObjectReport } from './inspection/reports.js';
import type { ClusterAccess, Mandate } from './mandate.js';
import type { ControllerMetrics } from './metrics.js';
import { AppliedBodies } from './pass/pass-backend.js';
import type { Reconciler } from './reconciler.js';
import { Sources, type Occasion, type Trigger } from './sources/sources.js';
import { Tracker } from './sources/tracker.js';
import { Workers } from './workers.js';

/** What a manager gives each of its controllers. */
export interface ControllerEnvironment {
  /** Without a name, the manager's own. */
  cluster: (name?: string) => ClusterAccess;
  log: Logger;
  metrics: ControllerMetrics;
  /** Whether to keep the history that the inspector shows. */
  isInspected: boolean;
}

const eventFlushTimeout = 2000;

const holdId = (kind: KindRef<KubeObject>, cluster = ''): string => `${formatKind(kind)} ${cluster}`;

/** Wires one reconciler to the cache: sources feed its queue, and workers drain it. */
export class Controller {
  readonly definition: Definition;
  readonly #reconciler: Reconciler;
  readonly #cluster: ControllerEnvironment['cluster'];
  readonly #log: Logger;
  readonly #holds = new Map<string, CacheHold & ClusterAccess>();
  readonly #recorder: EventRecorder;
  readonly #workers: Workers;
  readonly #teardown = new Subscription();
  readonly #stopping = new AbortController();
  readonly #stopped = new AbortController();
  /** While it has a mandate. On a standby none of the reconciler's code runs but its indexes. */
  #listening: { sources: Sources; subscription: Subscription } | undefined;
  #isServed = false;
  #missing = '';
  #ended: Promise<void> | undefined;

  /** Starts to fill the caches, and reconciles nothing without a mandate. */
  constructor(reconciler: Reconciler, environment: ControllerEnvironment) {
    const definition = (this.definition = readDefinition(reconciler));
    const { name, kind } = definition;
    const log = (this.#log = environment.log.child({
      controller: name,
      controllerGroup: groupOf(kind),
      controllerKind: kind.kind,
    }));
    const cluster = (this.#cluster = (clusterName?: string): ClusterAccess => {
      const { cache, connection } = environment.cluster(clusterName);
      return { cache, connection: { ...connection, fieldManager: name } };
    });
    const warning = findSharedNameWarning(reconciler, definition);
    if (warning) log.warn(warning);
    const home = cluster();
    this.#reconciler = reconciler;
    setMaxListeners(0, this.#stopping.signal, this.#stopped.signal);

    // Every cluster is looked up before anything is held, as an unknown name throws.
    const wanted = [
      ...definition.cached.map((each) => ({ id: holdId(each), kind: each, access: home })),
      ...definition.watches.flatMap((watch) =>
        watch.kind && watch.cluster !== undefined
          ? { id: holdId(watch.kind, watch.cluster), kind: watch.kind, access: cluster(watch.cluster) }
          : [],
      ),
    ];
    for (const { id, kind: each, access } of wanted)
      if (!this.#holds.has(id)) this.#holds.set(id, { ...access, ...access.cache.hold(each) });
    for (const index of definition.indexes) this.#teardown.add(this.#cacheOf(index.kind).addIndex(index));

    const tracker = new Tracker(home.cache, (trigger) => this.#workers.enqueue(trigger));
    const recorder = (this.#recorder = new EventRecorder(
      name,
      { ...home.connection, signal: this.#stopped.signal },
      log,
    ));
    const tools = { ...home, cluster, reconciler, definition, tracker, recorder, log };
    this.#workers = new Workers(
      { ...tools, primary: this.#cacheOf(kind), applied: new AppliedBodies(), fights: new FightDetector() },
      environment.metrics,
      environment.isInspected,
    );
    this.#teardown.add(
      combineLatest(this.kindCaches.map(({ state }) => state)).subscribe(() => this.#followCaches()),
    );
  }

  get kindCaches(): KindCache[] {
    return [...this.#holds.values()].map(({ kindCache }) => kindCache);
  }

  /** Resolves when each kind is cached or known to be missing, or on a stop. Rejects if one may not be listed. */
  async synced(): Promise<void> {
    const { signal } = this.#stopping;
    await Promise.all(
      [...this.#holds.values()].map(({ kindCache, cache }) => untilStarted(kindCache, cache, signal)),
    ).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  }

  /** Reconciles the mandate's keys. The function that it returns starts no more of them, and waits for those under way. */
  serve(mandate: Mandate): () => Promise<void> {
    let isWithdrawn = false;
    const withdraw = (): Promise<void> => {
      isWithdrawn = true;
      const drained = this.#workers.withdraw(mandate);
      if (!this.#workers.hasMandate) this.#stopListening();
      return drained;
    };
    const lose = (): void => {
      void withdraw();
      this.#workers.abort(mandate);
      listener.unsubscribe();
    };
    const listener = new Subscription(() => mandate.signal.removeEventListener('abort', lose));
    mandate.signal.addEventListener('abort', lose);
    this.#teardown.add(listener);
    const begin = (): void => {
      if (isWithdrawn) return;
      this.#workers.grant(mandate);
      this.#work(mandate.covers);
    };
    if (mandate.takeover) void mandate.takeover.untilChecked(this.#declaredCaches()).then(begin);
    else begin();
    return withdraw;
  }

  /** Whether a pass of one of these keys is running, even one that is no longer waited for. */
  isRunning(covers: Mandate['covers']): boolean {
    return this.#workers.isRunning(covers);
  }

  /** Queues every object, behind real changes. */
  resync(): void {
    this.#queueExisting(() => true, 'resync');
  }

  /** Absent unless it is inspected. */
  report(): ControllerReport | undefined {
    return this.#workers.journal?.report(
      !this.#isServed ? 'waiting' : this.#workers.hasMandate ? 'working' : 'standby',
    );
  }

  reportOn(key: ObjectKey): ObjectReport | undefined {
    return this.#workers.journal?.reportOn(formatKey(key));
  }

  /** What keeps it from being at rest. A future `requeueAfter` does not. */
  activity(): string[] {
    const activity = this.#workers.activity();
    if (!this.#isServed) activity.push('it waits for its caches');
    if (this.#listening?.sources.pending) activity.push('events are being mapped to keys');
    if (this.#recorder.isBusy) activity.push('events are being recorded');
    return activity;
  }

  /** Lets running passes finish until `deadline`, then frees everything. */
  stop(deadline: AbortSignal): Promise<void> {
    return (this.#ended ??= this.#stop(deadline));
  }

  async #stop(deadline: AbortSignal): Promise<void> {
    this.#stopping.abort(new Error(`The ${this.definition.name} controller is stopping.`));
    this.#stopListening();
    await this.#workers.stop(deadline);
    const flushDeadline = AbortSignal.timeout(eventFlushTimeout);
    await abortable(abortable(this.#recorder.close(), deadline), flushDeadline).catch(() => undefined);
    this.#stopped.abort(new Error(`The ${this.definition.name} controller has stopped.`));
    this.#teardown.unsubscribe();
    for (const hold of this.#holds.values()) hold.release();
  }

  /** What its passes read without a client. A tracked object may come from a cache that another controller holds. */
  #declaredCaches(): KindCache[] {
    const { tracks } = this.definition;
    const tracked = this.#cluster().cache.kindCaches.filter(({ scope }) => includesKind(tracks, scope.kind));
    return [...this.kindCaches, ...tracked];
  }

  /** Once under way it carries on through an outage. Only a missing kind pauses it. */
  #followCaches(): void {
    const states = this.kindCaches.map(({ state, scope }) => ({
      state: state.value.name,
      kind: formatKind(scope.kind),
    }));
    const missing = states.flatMap(({ state, kind }) => (state === 'waiting' ? kind : [])).join(', ');
    if (missing && missing !== this.#missing) this.#log.warn(`The controller waits for ${missing}`);
    this.#missing = missing;
    const isServed = this.#isServed ? !missing : states.every(({ state }) => state === 'watching');
    if (isServed === this.#isServed) return;
    this.#isServed = isServed;
    this.#workers.setPaused(!isServed);
    // A kind that came back may have lost objects that this controller owned.
    this.#work(() => true);
  }

  #work(covers: Mandate['covers']): void {
    if (!this.#isServed || !this.#workers.hasMandate || this.#stopping.signal.aborted) return;
    if (this.#listening) this.#queueExisting(covers);
    else this.#listen();
  }

  #queueExisting(covers: Mandate['covers'], occasion?: Occasion): void {
    if (!this.#listening) return;
    const { sources, subscription } = this.#listening;
    subscription.add(
      sources.existing(covers).subscribe(({ key, event }) => this.#workers.enqueue({ key, event, occasion })),
    );
  }

  #listen(): void {
    const { kind, concurrency } = this.definition;
    const unsubscribed = new AbortController();
    const { signal } = unsubscribed;
    setMaxListeners(0, signal);
    const client = new ApiClient({ ...this.#cluster().connection, signal });
    const sources = new Sources(this.definition, (each, cluster) => this.#cacheOf(each, cluster), {
      client,
      log: this.#log,
      signal,
    });
    const subscription = new Subscription(() => unsubscribed.abort());
    this.#listening = { sources, subscription };
    this.#log.info({ workers: concurrency }, 'Starting workers');

    if (this.#reconciler.deleted) {
      const deletions = this.#cacheOf(kind).changes.subscribe((event) => {
        const { metadata } = event.object;
        if (event.type === 'deleted' && sources.passes(event))
          this.#workers.noteDeletion(formatKey(metadata), metadata.uid);
      });
      subscription.add(deletions);
    }
    subscription.add(
      sources
        .triggers((trigger) => this.#withScope(trigger))
        .subscribe((trigger) => this.#workers.enqueue(trigger)),
    );
    const period = this.definition.resyncPeriod * (0.9 + Math.random() * 0.2);
    const resyncs =
      period === Infinity ? undefined : setInterval(() => this.resync(), Math.min(period, longestTimer));
    subscription.add(() => clearInterval(resyncs));
  }

  #stopListening(): void {
    this.#listening?.subscription.unsubscribe();
    this.#listening = undefined;
  }

  /** A dependent's namespace is not that of a cluster-scoped owner, and a mapping function may leave it out. */
  #withScope(trigger: Trigger): Trigger {
    const { discovery, cluster } = this.#cluster().connection.server;
    const { name, namespace } = trigger.key;
    const isNamespaced = discovery.known(this.definition.kind)?.namespaced ?? Boolean(namespace);
    if (isNamespaced === Boolean(namespace)) return trigger;
    return { ...trigger, key: { name, namespace: isNamespaced ? cluster.namespace : undefined } };
  }

  #cacheOf(kind: KindRef<KubeObject>, cluster?: string): KindCache {
    const hold = this.#holds.get(holdId(kind, cluster));
    if (!hold)
      throw new Error(
        `${formatKind(kind)} is not among the kinds of the ${this.definition.name} controller.`,
      );
    return hold.kindCache;
  }
}
