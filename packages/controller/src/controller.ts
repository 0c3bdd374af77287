import { setMaxListeners } from 'node:events';
import type { Cluster, KindCache, Partition } from '@keelson/cache';
import type { Logger } from '@keelson/client';
import { formatKind, groupOf } from '@keelson/resource';
import { abortable, toError, type Clock } from '@keelson/timing';
import { combineLatest, fromEvent, Subscription, take } from 'rxjs';
import { describeWork } from './activity.js';
import type { Assignment } from './assignment.js';
import { deleteKeys } from './collections.js';
import { ControllerCaches } from './controller-caches.js';
import { readDefinition, type Definition } from './definition.js';
import type { Members } from './far/far-caches.js';
import { Feed } from './feed.js';
import type { ControllerState, ControllerView } from './observers/controller-view.js';
import { reportLastingErrors } from './observers/error-events.js';
import type { ControllerMetrics } from './observers/metrics.js';
import { Observers, type Observer } from './observers/observer.js';
import { traceReconciles } from './observers/tracing.js';
import { ReconcileLoop } from './reconcile-loop.js';
import type { Reconciler, Result } from './reconciler.js';
import { buildDependencies } from './reconciliation/build-dependencies.js';
import { Reconciliation, type ReconcileDependencies } from './reconciliation/reconciliation.js';
import { runOnce } from './reconciliation/run-once.js';
import { RunawayDetector } from './runaway/runaway-detector.js';

/** What a manager gives each of its controllers. */
export interface ControllerEnvironment {
  /** Without a name, the manager's own cluster. */
  getCluster: (name?: string) => Cluster;
  members?: Members | undefined;
  /** For `shards.partitionCache`: the part of any kind that belongs to the owners of this replica. */
  partitionDependents?: ((ownerKind: Definition['kind']) => Partition) | undefined;
  log: Logger;
  metrics: ControllerMetrics;
  /** Each makes one more observer of the controller. The view can be read only after the constructor has returned. */
  observers?: readonly ((view: ControllerView) => Observer)[];
  /** The namespace and name of the manager's Lease or shards. No two installations of an operator share it. */
  lease?: string | undefined;
  /** For the queue's timers, resyncs and `context.clock`. Default: the connection's. */
  clock?: Clock | undefined;
}

const eventFlushTimeout = 2000;

/** Wires one reconciler to the cache: its sources feed the queue of its reconcile loop. */
export class Controller {
  readonly definition: Definition;
  readonly needsLeadership: boolean;
  readonly view: ControllerView;
  readonly #dependencies: ReconcileDependencies;
  readonly #caches: ControllerCaches;
  readonly #loop: ReconcileLoop;
  readonly #runaways: RunawayDetector;
  /** By key, the uid of each deleted object that the reconciler has yet to hear of. */
  readonly #deletions = new Map<string, string>();
  readonly #teardown = new Subscription();
  readonly #stopping = new AbortController();
  readonly #stopped = new AbortController();
  readonly #started: Promise<void>;
  /** Set only while this replica leads or holds a shard. On a standby none of the reconciler's code runs but its indexes. */
  #feed: Feed | undefined;
  /** Whether the caches have synced, and the server serves all their kinds. */
  #isSynced = false;
  #missingKinds = '';
  #ended: Promise<void> | undefined;

  /** Starts to fill the caches. Nothing is reconciled before `serve`. */
  constructor(reconciler: Reconciler, environment: ControllerEnvironment) {
    const { getCluster } = environment;
    const definition = (this.definition = readDefinition(reconciler));
    const { name, kind } = definition;
    this.needsLeadership = reconciler.needsLeadership ?? true;
    const log = environment.log.child({
      controller: name,
      controllerGroup: groupOf(kind),
      controllerKind: kind.kind,
    });
    const cluster = getCluster();
    const { clock = cluster.connection.clock } = environment;
    setMaxListeners(0, this.#stopping.signal, this.#stopped.signal);
    cluster.cache.fieldManagers.appliers.add(name);
    this.#caches = new ControllerCaches(definition, getCluster, environment.lease);

    const runaways = (this.#runaways = new RunawayDetector(definition, clock));
    const isAssigned = (key: string): boolean => this.#loop.findAssignment(key) !== undefined;
    this.#dependencies = buildDependencies(
      {
        reconciler,
        definition,
        getCluster,
        clock,
        log,
        listener: runaways,
        findAnyAssignment: () => this.#loop.anyAssignment,
      },
      {
        caches: this.#caches,
        members: environment.members,
        partition: this.needsLeadership ? environment.partitionDependents?.(kind) : undefined,
        enqueue: (request) => this.#loop.enqueue(request),
        isAssigned,
        stopping: this.#stopping.signal,
        stopped: this.#stopped.signal,
      },
    );
    const { budget, farCaches, recorder } = this.#dependencies;

    this.view = {
      definition,
      needsLeadership: this.needsLeadership,
      clock,
      getState: () => this.state,
      getQueue: () => this.#loop.queue,
      getCache: this.#caches.get,
      listSites: (key) => farCaches.list(key),
      isAssigned,
      getRollout: () => budget?.state ?? { waits: [], restarts: [], places: Infinity },
      listRunaways: () => runaways.list(),
      listMappingFailures: () => this.#feed?.mappingFailures ?? [],
    };
    const metrics = environment.metrics.observe(this.view);
    const observers = [
      ...(budget ? [budget.observe()] : []),
      metrics,
      traceReconciles(definition),
      runaways,
      reportLastingErrors(recorder, clock, (key) => this.#loop.errors.get(key)),
      ...(environment.observers ?? []).map((build) => build(this.view)),
      this.#observeLoop(),
    ];
    this.#loop = new ReconcileLoop({
      ...definition,
      clock,
      observers: new Observers(observers, log),
      begin: (key, assignment) =>
        new Reconciliation(this.#dependencies, key, assignment, {
          deletedUid: this.#deletions.get(key),
          isRetry: this.#loop.errors.has(key),
        }),
      isBlocked: this.#caches.isBlocked,
      delayFor: (key) => runaways.remainingDelay(key),
    });
    this.#teardown.add(() => metrics.remove());
    this.#teardown.add(() => budget?.stop());
    this.#teardown.add(
      combineLatest(this.kindCaches.map(({ state }) => state)).subscribe(() => this.#followCaches()),
    );
    this.#started = this.#caches.untilStarted(this.#stopping.signal, ({ scope }, { message }) => {
      log.warn(`The start no longer waits for ${formatKind(scope.kind)}, which cannot be read. ${message}`);
      this.#followCaches();
    });
    // Nobody asks a controller that joins a running manager. Its informers log their failures, and retry.
    this.#started.catch(() => undefined);
  }

  get kindCaches(): KindCache[] {
    return this.#caches.all;
  }

  /** Those of the kinds that are not optional. */
  get requiredCaches(): KindCache[] {
    return this.#caches.required;
  }

  /** The cache of the objects that have left the selector and wait for the reconciler's finalizer, if there can be any. */
  get strayCache(): KindCache | undefined {
    return this.#caches.strays?.kindCache;
  }

  get state(): ControllerState {
    if (!this.#isSynced) return 'waiting';
    return this.#loop.hasAssignment ? 'working' : 'standby';
  }

  /** Those without which the manager is not ready. */
  get essentialCaches(): KindCache[] {
    return this.#caches.essential;
  }

  /** Resolves when each kind is cached or need not be waited for, or on a stop. Rejects if an essential one may not be listed. */
  async synced(): Promise<void> {
    await this.#started.catch((error: unknown) => {
      if (!this.#stopping.signal.aborted) throw error;
    });
  }

  /** Reconciles the assignment's keys. The returned function starts no more of them, and waits for those under way. */
  serve(assignment: Assignment): (() => Promise<void>) | undefined {
    const { covers, signal, barrier } = assignment;
    if (!covers) return undefined;
    let isWithdrawn = false;
    const withdraw = (): Promise<void> => {
      isWithdrawn = true;
      const drained = this.#loop.withdraw(assignment);
      if (!this.#loop.hasAssignment) this.#stopFeed();
      return drained;
    };
    const onLost = (): void => {
      void withdraw();
      this.#loop.abort(toError(signal.reason), assignment);
    };
    // This subscription leaves the teardown when the signal aborts, so past assignments are not kept.
    const lost = fromEvent(signal, 'abort').pipe(take(1));
    this.#teardown.add(lost.subscribe(onLost));
    const begin = (): void => {
      if (isWithdrawn || this.#stopping.signal.aborted) return;
      this.#gain(assignment);
    };
    if (barrier) void barrier.untilChecked(this.#caches.listRead()).then(begin);
    else begin();
    return withdraw;
  }

  /** Whether a reconcile of one of these keys is running, even one that is no longer waited for. */
  isRunning({ covers }: Pick<Assignment, 'covers'>): boolean {
    return [...this.#loop.running.keys()].some((key) => covers?.(key));
  }

  /** Queues every object, behind real changes. */
  resync(): void {
    this.#feed?.queueAll('resync');
  }

  /** For tests and plans: one reconcile with no queue behind it, of a controller that serves no assignment. */
  reconcileOnce(
    key: string,
    deletedUid: string | undefined,
  ): Promise<{ result: Result; error: Error | undefined }> {
    const assignment = { leads: true, signal: this.#stopping.signal };
    const reconciliation = new Reconciliation(this.#dependencies, key, assignment, {
      deletedUid,
      isRetry: false,
    });
    return runOnce(reconciliation, this.definition.timeout);
  }

  /** What keeps the controller from being at rest. */
  activity(ignoresTimers = false): string[] {
    return [
      ...describeWork(this.#loop, this.#runaways, ignoresTimers),
      ...(this.#isSynced ? [] : ['it waits for its caches']),
      ...(this.#feed?.isBusy ? ['events are being mapped to keys'] : []),
      ...(this.#dependencies.recorder.isBusy ? ['events are being recorded'] : []),
    ];
  }

  /** Lets running reconciles finish until `deadline`, then frees everything. */
  stop(deadline: AbortSignal): Promise<void> {
    return (this.#ended ??= this.#stop(deadline));
  }

  async #stop(deadline: AbortSignal): Promise<void> {
    const { tracker, farCaches, recorder } = this.#dependencies;
    this.#stopping.abort(new Error(`The ${this.definition.name} controller is stopping.`));
    this.#stopFeed();
    await this.#loop.stop(deadline);
    tracker.drop(() => true);
    farCaches.stop();
    // In real time, as a test's clock may stand still while its manager stops.
    const flushDeadline = AbortSignal.timeout(eventFlushTimeout);
    await abortable(abortable(recorder.close(), deadline), flushDeadline).catch(() => undefined);
    this.#stopped.abort(new Error(`The ${this.definition.name} controller has stopped.`));
    this.#teardown.unsubscribe();
    this.#caches.release();
  }

  /** Logs each result, and frees what the controller keeps for a key once the key is no longer this replica's. */
  #observeLoop(): Observer {
    const { tracker, farCaches, echoes, log } = this.#dependencies;
    return {
      started: ({ key }) => {
        this.#deletions.delete(key);
        echoes.noteStart(key);
      },
      finished: (reconciliation, { result }) => {
        const wasCalled = reconciliation.method !== undefined || result !== 'success';
        if (!result)
          for (const holder of [tracker, farCaches]) holder.drop((key) => key === reconciliation.key);
        else if (wasCalled && log.isLevelEnabled('debug')) reconciliation.log.debug({ result }, 'Reconciled');
      },
      dropped: (covers) => {
        deleteKeys(this.#deletions, covers);
        for (const holder of [tracker, farCaches])
          holder.drop((key) => covers(key) && !this.#loop.running.has(key));
      },
    };
  }

  /** Once it has synced, the controller carries on through an outage. Only a missing kind that it requires pauses it. */
  #followCaches(): void {
    this.#loop.unblock();
    if (this.#caches.pollOptionalKinds()) this.resync();
    const missing = this.requiredCaches.filter(({ state }) => state.value.name === 'waiting');
    const missingKinds = missing.map(({ scope }) => formatKind(scope.kind)).join(', ');
    if (missingKinds && missingKinds !== this.#missingKinds)
      this.#dependencies.log.warn(`The controller waits for ${missingKinds}`);
    this.#missingKinds = missingKinds;
    const isSynced = missing.length === 0 && (this.#isSynced || this.#caches.isFilled);
    if (isSynced === this.#isSynced) return;
    this.#isSynced = isSynced;
    this.#loop.setPaused(!isSynced);
    // A kind that came back may have lost objects that this controller owned.
    this.#startWork();
  }

  #gain(assignment: Assignment): void {
    this.#loop.assign(assignment);
    if (this.#feed) this.#feed.queueAssigned(assignment);
    else this.#startWork();
  }

  #startWork(): void {
    if (!this.#isSynced || !this.#loop.hasAssignment || this.#stopping.signal.aborted) return;
    this.#feed?.queueAll();
    this.#feed ??= this.#startFeed();
  }

  #startFeed(): Feed {
    const { reconciler, getCluster, echoes, log, clock } = this.#dependencies;
    const noteDeletion = (key: string, uid: string): void => {
      if (this.#loop.findAssignment(key)) this.#deletions.set(key, uid);
    };
    log.info({ workers: this.definition.concurrency }, 'Starting workers');
    const onDeleted = reconciler.deleted ? noteDeletion : undefined;
    return new Feed(this.definition, {
      caches: this.#caches,
      cluster: getCluster(),
      clock,
      log,
      enqueue: echoes.tag,
      onDeleted,
    });
  }

  #stopFeed(): void {
    this.#feed?.stop();
    this.#feed = undefined;
  }
}
