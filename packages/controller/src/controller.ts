import { setMaxListeners } from 'node:events';
import { untilStarted, type Cache, type CacheHold, type KindCache } from '@keelson/cache';
import { abortable, ApiClient, longestTimer, type ClientSettings, type Logger } from '@keelson/client';
import { formatKey, formatKind, groupOf, type KindRef, type KubeObject } from '@keelson/resource';
import { combineLatest, distinctUntilChanged, map, Subscription } from 'rxjs';
import { definitionOf, type Definition } from './definition.js';
import { EventRecorder } from './event-recorder.js';
import type { ControllerMetrics } from './metrics.js';
import { AppliedBodies } from './pass/pass-backend.js';
import type { Reconciler } from './reconciler.js';
import { Sources, type Trigger } from './sources/sources.js';
import { Tracker } from './sources/tracker.js';
import { Workers } from './workers.js';

/** What a manager gives each of its controllers. */
export interface ControllerEnvironment {
  connection: ClientSettings;
  cache: Cache;
  log: Logger;
  metrics: ControllerMetrics;
}

const eventFlushTimeout = 2000;

/** Wires one reconciler to the cache: sources feed its queue, and workers drain it. */
export class Controller {
  readonly definition: Definition;
  readonly #reconciler: Reconciler;
  readonly #connection: ClientSettings;
  readonly #cache: Cache;
  readonly #log: Logger;
  readonly #holds: Map<string, CacheHold>;
  readonly #sources: Sources;
  readonly #tracker: Tracker;
  readonly #recorder: EventRecorder;
  readonly #workers: Workers;
  readonly #teardown = new Subscription();
  readonly #stopping = new AbortController();
  readonly #stopped = new AbortController();
  #isListening = false;
  #isPaused = true;
  #ended: Promise<void> | undefined;
  #resyncTimer: NodeJS.Timeout | undefined;

  /** Starts to fill the caches, and reconciles nothing before `start`. */
  constructor(reconciler: Reconciler, environment: ControllerEnvironment) {
    const definition = definitionOf(reconciler);
    const { name, kind } = definition;
    const { cache } = environment;
    const log = environment.log.child({
      controller: name,
      controllerGroup: groupOf(kind),
      controllerKind: kind.kind,
    });
    const connection = { ...environment.connection, backend: cache.backend, fieldManager: name };
    const { signal } = this.#stopping;
    setMaxListeners(0, signal);
    this.definition = definition;
    this.#reconciler = reconciler;
    this.#connection = connection;
    this.#cache = cache;
    this.#log = log;

    this.#holds = new Map(definition.cached.map((each) => [formatKind(each), cache.hold(each)]));
    for (const index of definition.indexes) this.#teardown.add(this.#cacheOf(index.kind).addIndex(index));
    this.#sources = new Sources(definition, (each) => this.#cacheOf(each), {
      client: new ApiClient({ ...connection, signal }),
      log,
      signal,
    });
    const tracker = (this.#tracker = new Tracker(cache, (trigger) => this.#workers.enqueue(trigger)));
    const recorder = (this.#recorder = new EventRecorder(
      name,
      new ApiClient({ ...connection, signal: this.#stopped.signal }),
      log,
    ));
    const tools = { reconciler, definition, connection, cache, tracker, recorder, log };
    this.#workers = new Workers(
      { ...tools, primary: this.#cacheOf(kind), applied: new AppliedBodies() },
      environment.metrics,
    );
  }

  get kindCaches(): KindCache[] {
    return [...this.#holds.values()].map(({ kindCache }) => kindCache);
  }

  /** Resolves when each kind is cached or known to be missing. Rejects if one may not be listed. */
  async synced(): Promise<void> {
    await Promise.all(
      this.kindCaches.map((kindCache) => untilStarted(kindCache, this.#cache, this.#stopping.signal)),
    );
  }

  /** Reconciles from now on, whenever all of its kinds are served. */
  start(): void {
    const isServed = combineLatest(this.kindCaches.map(({ state }) => state)).pipe(
      // Once under way, it carries on through an outage, and only a missing kind pauses it.
      map((states) =>
        states.every(({ name }) => name === 'watching' || (!this.#isPaused && name !== 'waiting')),
      ),
      distinctUntilChanged(),
    );
    this.#teardown.add(isServed.subscribe((served) => (served ? this.#resume() : this.#pause())));
  }

  /** Queues every object, behind real changes. */
  resync(): void {
    if (this.#isListening) for (const trigger of this.#sources.existing()) this.#workers.enqueue(trigger);
  }

  /** What keeps it from being at rest. A future `requeueAfter` does not. */
  activity(): string[] {
    const activity = this.#workers.activity();
    if (this.#isPaused) activity.push('it has not started');
    if (this.#sources.pendingMappings > 0) activity.push('a function in "watches" is running');
    if (this.#recorder.isBusy) activity.push('events are being recorded');
    return activity;
  }

  /** Lets running passes finish until `deadline`, then frees everything. */
  stop(deadline: AbortSignal): Promise<void> {
    return (this.#ended ??= this.#stop(deadline));
  }

  async #stop(deadline: AbortSignal): Promise<void> {
    this.#stopping.abort(new Error(`The ${this.definition.name} controller is stopping.`));
    clearTimeout(this.#resyncTimer);
    this.#workers.setPaused(true);
    await this.#workers.stop(deadline);
    await abortable(
      this.#recorder.close(),
      AbortSignal.any([deadline, AbortSignal.timeout(eventFlushTimeout)]),
    ).catch(() => undefined);
    this.#stopped.abort(new Error(`The ${this.definition.name} controller has stopped.`));
    this.#teardown.unsubscribe();
    this.#tracker.drop(() => true);
    for (const hold of this.#holds.values()) hold.release();
  }

  #pause(): void {
    const missing = this.kindCaches.filter(({ state }) => state.value.name === 'waiting');
    if (missing.length > 0)
      this.#log.warn(
        `The controller waits for ${missing.map(({ scope }) => formatKind(scope.kind)).join(', ')}`,
      );
    this.#isPaused = true;
    this.#workers.setPaused(true);
  }

  #resume(): void {
    if (this.#stopping.signal.aborted) return;
    this.#log.info({ workers: this.definition.concurrency }, 'Starting workers');
    this.#isPaused = false;
    // A kind that came back may have lost objects that this controller owned.
    if (this.#isListening) this.resync();
    else this.#listen();
    this.#workers.setPaused(false);
  }

  #listen(): void {
    const primary = this.#cacheOf(this.definition.kind);
    this.#isListening = true;
    if (this.#reconciler.deleted) {
      const deletions = primary.changes.subscribe((event) => {
        const { metadata } = event.object;
        if (event.type === 'deleted' && this.#sources.passes(event))
          this.#workers.noteDeletion(formatKey(metadata), metadata.uid);
      });
      this.#teardown.add(deletions);
    }
    this.#teardown.add(
      this.#sources
        .triggers((trigger) => this.#withScope(trigger))
        .subscribe((trigger) => this.#workers.enqueue(trigger)),
    );
    this.#scheduleResync();
  }

  /** A dependent's namespace is not that of a cluster-scoped owner, and a mapping function may leave it out. */
  #withScope(trigger: Trigger): Trigger {
    const { discovery, cluster } = this.#connection.server;
    const { name, namespace } = trigger.key;
    const isNamespaced = discovery.known(this.definition.kind)?.namespaced ?? Boolean(namespace);
    if (isNamespaced === Boolean(namespace)) return trigger;
    return { ...trigger, key: { name, namespace: isNamespaced ? cluster.namespace : undefined } };
  }

  #scheduleResync(): void {
    const period = this.definition.resyncPeriod * (0.9 + Math.random() * 0.2);
    if (period === Infinity) return;
    this.#resyncTimer = setTimeout(
      () => {
        this.resync();
        this.#scheduleResync();
      },
      Math.min(period, longestTimer),
    );
  }

  #cacheOf(kind: KindRef<KubeObject>): KindCache {
    const hold = this.#holds.get(formatKind(kind));
    if (!hold)
      throw new Error(
        `${formatKind(kind)} is not among the kinds of the ${this.definition.name} controller.`,
      );
    return hold.kindCache;
  }
}
