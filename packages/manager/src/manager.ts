import { setMaxListeners } from 'node:events';
import { Cache } from '@keelson/cache';
import {
  ApiClient,
  createLogger,
  longestTimer,
  openConnection,
  toError,
  type Client,
  type Logger,
} from '@keelson/client';
import {
  ControllerMetrics,
  Reconciler,
  type Controller,
  type ControllerEnvironment,
} from '@keelson/controller';
import { formatKind } from '@keelson/resource';
import { Registry } from 'prom-client';
import {
  activateReconciler,
  activateRunnable,
  assertComponent,
  type Active,
  type Component,
} from './components.js';
import { parseBindAddress } from './http/bind-address.js';
import { probeRoute, type Check } from './http/probes.js';
import { TextServer, type Route } from './http/text-server.js';
import { interiors } from './interior.js';
import { countRequests, measureCache } from './metrics.js';
import { assertManagerOptions, type ManagerOptions } from './options.js';

/** How long a watch may be broken before the manager reports that it is not ready. */
const brokenWatchTolerance = 30_000;

/**
 * Runs reconcilers on one shared cache, with probes and metrics.
 *
 * @example
 * const manager = new Manager();
 * manager.add(new WebsiteReconciler());
 * await manager.run();
 */
export class Manager {
  readonly log: Logger;
  /** What `/metrics` serves. Register your own metrics here. */
  readonly registry = new Registry();
  /** Where the manager listens, once it has started. */
  readonly urls: { metrics?: string; healthProbes?: string } = {};
  readonly #options: ManagerOptions;
  readonly #components = new Map<Component, Active | undefined>();
  readonly #hooks = { onResponse: countRequests(this.registry) };
  readonly #servers: TextServer[] = [];
  readonly #ended: Promise<void>;
  #end = (): void => undefined;
  #environment: (ControllerEnvironment & { client: Client }) | undefined;
  #phase: 'new' | 'starting' | 'running' | 'stopping' = 'new';
  #starting: Promise<void> | undefined;
  #listening: Promise<unknown> | undefined;
  #stopping: Promise<void> | undefined;
  #failure: Error | undefined;

  constructor(options: ManagerOptions = {}) {
    assertManagerOptions(options);
    this.#options = options;
    this.log = options.log ?? createLogger();
    this.#ended = new Promise((resolve) => (this.#end = resolve));
    interiors.set(this, () =>
      this.#phase === 'running' ? { ...this.#connect(), controllers: this.#controllers() } : undefined,
    );
  }

  /** Reads the kinds that the reconcilers declare from the cache, and all others from the server. */
  get client(): Client {
    return this.#connect().client;
  }

  /** Works on a running manager too. There a kind that cannot be watched is logged and retried. */
  add(component: Component): this {
    if (this.#phase === 'stopping') throw new Error('This manager has stopped. Make a new one.');
    assertComponent(component, this.#components.keys());
    if (this.#components.has(component)) throw new Error('That runnable is in the manager already.');
    this.#components.set(component, undefined);
    if (this.#phase === 'running') this.#activate(component).start();
    return this;
  }

  /** Lets its running work finish, then frees its watches, timers and metrics. */
  async remove(component: Component): Promise<void> {
    if (!this.#components.has(component))
      throw new Error('That is not in this manager. Pass the very object that was added.');
    const active = this.#components.get(component);
    // Its name stays taken until it has drained, so that no key runs in two controllers at once.
    if (active) await this.#withGracePeriod((deadline) => active.stop(deadline));
    this.#components.delete(component);
  }

  /** Resolves once the caches are synced and the reconcilers are running. A missing CRD delays only its own. */
  start(): Promise<void> {
    if (this.#stopping) return Promise.reject(new Error('This manager has stopped. Make a new one.'));
    return (this.#starting ??= this.#start().catch(async (error: unknown) => {
      const wasStopped = this.#phase === 'stopping';
      await this.stop();
      if (!wasStopped) throw error;
    }));
  }

  /** Starts no further reconcile, waits for the running ones, and frees everything. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop().finally(this.#end));
  }

  /** Runs until SIGTERM, SIGINT or `stop`, and then drains. A second signal ends the process at once. */
  async run(): Promise<void> {
    const signals = ['SIGTERM', 'SIGINT'] as const;
    const stopListening = (): void => signals.forEach((signal) => process.off(signal, onSignal));
    const onSignal = (signal: string): void => {
      // With no listener left, the next signal has its default effect.
      stopListening();
      this.log.info(`Received ${signal}`);
      void this.stop();
    };
    signals.forEach((signal) => process.on(signal, onSignal));
    // Signal listeners alone do not keep a process alive.
    const keepAlive = setInterval(() => undefined, longestTimer);
    try {
      await this.start();
      await this.#ended;
    } finally {
      stopListening();
      clearInterval(keepAlive);
    }
    if (this.#failure) throw this.#failure;
  }

  #connect(): ControllerEnvironment & { client: Client } {
    if (this.#environment) return this.#environment;
    const { log, registry } = this;
    const connection = openConnection({ ...this.#options, log }, this.#hooks);
    const cache = new Cache(connection, log, this.#options.cache);
    measureCache(registry, cache);
    const client = new ApiClient({ ...connection, backend: cache.backend });
    return (this.#environment = { connection, cache, client, log, metrics: new ControllerMetrics(registry) });
  }

  async #start(): Promise<void> {
    this.#phase = 'starting';
    const { server } = this.#connect().connection;
    await (this.#listening = this.#listen());
    // Informers retry for ever, so a wrong address or credential would otherwise look like a slow start.
    await server.discovery.resolve({ apiVersion: 'v1', kind: 'Namespace' });
    // Again for what was added in the meantime.
    for (let waiting = this.#inactive(); waiting.length > 0 && !this.#stopping; waiting = this.#inactive()) {
      await Promise.all(waiting.map((component) => this.#activate(component).synced()));
    }
    if (this.#stopping) return;
    this.#phase = 'running';
    for (const active of [...this.#components.values()]) active?.start();
  }

  async #listen(): Promise<void> {
    const readiness = probeRoute('/readyz', new Map<string, Check>([['caches', () => this.#checkReady()]]));
    const health = probeRoute('/healthz', new Map());
    const probes: Route = async (url, request) => (await readiness(url, request)) ?? health(url, request);
    const metrics: Route = async ({ pathname }) =>
      pathname === '/metrics'
        ? { code: 200, body: await this.registry.metrics(), contentType: this.registry.contentType }
        : undefined;

    for (const [name, option, route] of [
      ['healthProbes', 'healthProbeBindAddress', probes],
      ['metrics', 'metricsBindAddress', metrics],
    ] as const) {
      const address = parseBindAddress(option, this.#options[option]);
      if (!address) continue;
      const server = await TextServer.listen(address, route, this.log);
      this.#servers.push(server);
      this.urls[name] = server.url;
      this.log.info({ url: server.url }, name === 'metrics' ? 'Serving metrics' : 'Serving health probes');
    }
  }

  #checkReady(): void {
    if (this.#phase !== 'running') throw new Error(`the manager is ${this.#phase}`);
    for (const { state, scope } of this.#controllers().flatMap(({ kindCaches }) => kindCaches)) {
      const current = state.value;
      if (
        'error' in current &&
        (current.name === 'waiting' || performance.now() - current.since > brokenWatchTolerance)
      ) {
        throw new Error(`the cache of ${formatKind(scope.kind)} is ${current.name}`);
      }
    }
  }

  async #stop(): Promise<void> {
    const wasRunning = this.#phase === 'running';
    this.#phase = 'stopping';
    if (wasRunning) this.log.info('Stopping');
    await this.#withGracePeriod((deadline) =>
      Promise.all([...this.#components.values()].flatMap((active) => active?.stop(deadline) ?? [])),
    );
    this.#environment?.connection.server.transport.close();
    await this.#listening?.catch(() => undefined);
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  async #withGracePeriod(stop: (deadline: AbortSignal) => Promise<unknown>): Promise<void> {
    const { shutdownGracePeriod = 30_000 } = this.#options;
    const deadline = new AbortController();
    setMaxListeners(0, deadline.signal);
    const expire = (): void =>
      deadline.abort(new Error(`The shutdown grace period of ${shutdownGracePeriod} ms is over.`));
    const timer = setTimeout(expire, Math.min(shutdownGracePeriod, longestTimer));
    await stop(deadline.signal).finally(() => clearTimeout(timer));
  }

  #activate(component: Component): Active {
    const environment = this.#connect();
    const fail = (error: unknown): void => {
      this.#failure ??= toError(error);
      void this.stop();
    };
    const active =
      component instanceof Reconciler
        ? activateReconciler(component, environment)
        : activateRunnable(component, environment, fail);
    this.#components.set(component, active);
    return active;
  }

  #inactive(): Component[] {
    return [...this.#components].filter(([, active]) => !active).map(([component]) => component);
  }

  #controllers(): Controller[] {
    return [...this.#components.values()].flatMap((active) => active?.controller ?? []);
  }
}
