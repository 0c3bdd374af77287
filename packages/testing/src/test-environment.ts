import { ApiClient, openConnection, type Client, type Connection, type Logger } from '@keelson/client';
import type { FaultRelay } from '@keelson/control-plane';
import type { Permission, Reconciler } from '@keelson/controller';
import { isComponent, toGrants, type Component } from '@keelson/manager';
import type { PlanReport } from '@keelson/plan';
import type { KubeObject, StoredObject } from '@keelson/resource';
import { Event, Namespace } from '@keelson/resource/kinds';
import type { Manager } from '@keelson/tools';
import { createLogger } from '@keelson/transport';
import type { BackendOptions, SimulatedNodes } from './backends/backend.js';
import { startCluster } from './backends/start-cluster.js';
import { ClusterAdmin } from './cluster-admin.js';
import { checkCrashSafety } from './crash/check.js';
import type { CrashSafetyOptions, CrashSafetyReport } from './crash/options.js';
import { installCrd, loadCrds, type CrdSource } from './crds.js';
import { explore } from './explore/explore.js';
import type { ExploreOptions, ExploreReport } from './explore/options.js';
import { checkIdempotence } from './idempotence.js';
import { Operators, type RunOptions, type SettleOptions } from './operators.js';
import { plan, type TestPlanOptions } from './plan.js';
import { reconcileOnce, type ReconcileOptions, type ReconcileReport } from './reconcile-once.js';
import { assertTimersRun } from './time/real-timers.js';
import { buildTestClock, type TestClock } from './time/test-clock.js';

/** Which cluster a test gets, and what is installed in it. */
export interface TestEnvironmentOptions extends BackendOptions {
  /** Installed before `start` resolves. */
  crds?: readonly CrdSource[] | undefined;
  /** For the client and the managers. Default: warnings and errors on stdout, or the level in `LOG_LEVEL`. */
  log?: Logger | undefined;
}

/** A ServiceAccount with chosen rights. */
export interface TestUser {
  /** As the API server knows it. */
  readonly name: string;
  readonly client: Client;
  /** A path. */
  readonly kubeconfig: string;
}

/**
 * A real API server, a client for it, and the managers that a test runs.
 *
 * @example
 * const env = await TestEnvironment.start({ crds: [Website] });
 * await env.run(new WebsiteReconciler());
 * await env.client.create(site);
 * await env.settled();
 * await env.stop();
 */
export class TestEnvironment {
  /** An admin's client with no cache, which does not pass the relay. */
  readonly client: Client;
  /** A path, for `kubectl` or `connect`. */
  readonly kubeconfig: string;
  /** What the managers log to. */
  readonly log: Logger;
  /** Moves the time of the reconcilers. */
  readonly clock: TestClock;
  readonly #access: ClusterAdmin;
  readonly #operators: Operators;
  readonly #users: Connection[] = [];
  #stopping: Promise<void> | undefined;

  private constructor(access: ClusterAdmin) {
    this.client = access.client;
    this.kubeconfig = access.cluster.kubeconfig;
    this.log = access.log;
    this.#access = access;
    this.#operators = new Operators(access);
    this.clock = buildTestClock(this.#operators);
  }

  /**
   * The parts that the crash check drives, and that a shared environment resets between tests.
   * @internal
   */
  get internals(): { access: ClusterAdmin; operators: Operators } {
    return { access: this.#access, operators: this.#operators };
  }

  /** Starts a cluster and installs the CRDs. Your own cluster is never touched unless the `existing` backend is asked for. */
  static async start(options: TestEnvironmentOptions = {}): Promise<TestEnvironment> {
    await assertTimersRun();
    const { log = createLogger('warn') } = options;
    const crds = await loadCrds(options.crds ?? [], log);
    const cluster = await startCluster(options);
    let access: ClusterAdmin | undefined;
    try {
      access = new ClusterAdmin(cluster, log, await cluster.plane?.startRelay());
      const env = new TestEnvironment(access);
      await env.client.find(Namespace, { name: 'default' });
      await env.installCrds(crds);
      return env;
    } catch (error) {
      await access?.close();
      await cluster.stop();
      throw error;
    }
  }

  /** Stands between the managers from `run` and the API server. Only the local backend has one. */
  get relay(): FaultRelay {
    const { relay } = this.#access;
    if (!relay) throw new Error('Only the local backend has a relay. Skip this test on the others.');
    return relay;
  }

  /** The nodes that run pods, with `workloads: true`. */
  get nodes(): SimulatedNodes {
    const { nodes } = this.#access.cluster;
    if (!nodes)
      throw new Error(
        'This environment simulates no nodes. Start it on the local backend, with workloads: true.',
      );
    return nodes;
  }

  /** Installs or updates CRDs, and resolves once they are served. They stay on an existing cluster. */
  async installCrds(sources: readonly CrdSource[]): Promise<void> {
    await Promise.all((await loadCrds(sources, this.log)).map((crd) => installCrd(this.client, crd)));
  }

  /** Resolves to the name of a new namespace. On an existing cluster, `stop` deletes it. */
  createNamespace(): Promise<string> {
    return this.#access.createNamespace();
  }

  /** Makes an account with exactly these rights, made with `allow`, in one namespace or by default in all. */
  async createUser(
    permissions: readonly Permission[],
    { namespace }: { namespace?: string } = {},
  ): Promise<TestUser> {
    const grants = permissions.flatMap((each) =>
      toGrants(each, namespace && each.kind.scope !== 'Cluster' ? [namespace] : undefined),
    );
    const account = await this.#access.createAccount(() => grants, this.kubeconfig);
    const connection = openConnection({
      kubeconfig: account.kubeconfig,
      log: this.log,
    });
    this.#users.push(connection);
    return { ...account, client: new ApiClient({ connection }) };
  }

  /** Starts a new manager for the components, with the options that come last. `stop` stops it. */
  async run(...given: Component[] | [...Component[], RunOptions]): Promise<Manager> {
    const manager = await this.#operators.create(...splitOptions<RunOptions>(given));
    await manager.start();
    return manager;
  }

  /**
   * Resolves to what `keelson plan` would report for the components, with the options that come last. It stores nothing.
   *
   * @example
   * const { counts } = await env.plan(new WebsiteReconciler(), { namespace });
   */
  plan(...given: Component[] | [...Component[], TestPlanOptions]): Promise<PlanReport> {
    return plan(this.#operators, ...splitOptions<TestPlanOptions>(given));
  }

  /**
   * Runs exactly one reconcile of the stored object, with no queue behind it. A draft is created first, unless
   * an object has its name.
   *
   * @example
   * const { writes, error } = await env.reconcile(new WebsiteReconciler(), site, { rbac: true });
   */
  reconcile<T extends KubeObject>(
    reconciler: Reconciler<T>,
    object: KubeObject,
    options: ReconcileOptions = {},
  ): Promise<ReconcileReport<T>> {
    return reconcileOnce(this.internals, reconciler, object, options);
  }

  /**
   * Waits until, twice in a row, every informer has what a fresh list shows, nothing is queued, running or in
   * error backoff, and no garbage waits to be collected. A future `requeueAfter` does not count. When time
   * runs out it rejects with what is still busy.
   */
  settled(options?: SettleOptions): Promise<void> {
    return this.#operators.settled(options);
  }

  /** The Events about an object, oldest first. */
  async eventsOf({ metadata }: StoredObject): Promise<Event[]> {
    const events = await this.client.list(Event, {
      namespace: metadata.namespace ?? 'default',
      fields: { 'regarding.uid': metadata.uid },
    });
    const timeOf = (event: Event): number => Date.parse(event.eventTime || event.metadata.creationTimestamp);
    return events.sort((a, b) => timeOf(a) - timeOf(b));
  }

  /** Settles, reconciles every object once more, and rejects with each change that this makes. */
  checkIdempotence(options: SettleOptions = {}): Promise<void> {
    return checkIdempotence(this.#operators, this.#access.connection.backend, options);
  }

  /**
   * Runs a scenario undisturbed, and then once for each fault: a crash before and after each of the operator's writes, a
   * refusal of each, a lost answer to each, lagging watches, each step missed or slept through, and restarts on a server
   * that is behind. It rejects if any run comes to another state, or replaces or restarts more.
   *
   * @example
   * await env.checkCrashSafety({
   *   components: () => [new WebsiteReconciler()],
   *   scenario: async ({ client, namespace, settled }) => {
   *     const site = await client.apply(Website.make({ metadata: { namespace, name: 'a' }, spec: { html: 'hi' } }));
   *     await settled();
   *     await client.patch(site, mergePatch({ spec: { html: 'bye' } }));
   *   },
   * });
   */
  checkCrashSafety(options: CrashSafetyOptions): Promise<CrashSafetyReport> {
    return checkCrashSafety(this.internals, options);
  }

  /**
   * Changes a sample's spec in the ways that its schema allows, and rejects with the shortest sequence of changes
   * after which the operator misbehaves. It needs no scenario and no assertion.
   *
   * @example
   * await env.explore({ components: () => [new WebsiteReconciler()], sample: Website.make({ metadata: { name: 'a' }, spec }) });
   */
  explore<T extends KubeObject>(options: ExploreOptions<T>): Promise<ExploreReport> {
    return explore(this.internals, options as unknown as ExploreOptions);
  }

  /** Stops the managers, and then the cluster if this environment started it. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop());
  }

  async #stop(): Promise<void> {
    this.#access.relay?.clearFaults();
    for (const connection of this.#users) connection.close();
    try {
      await this.#operators.close().finally(() => this.#access.close());
    } finally {
      await this.#access.cluster.stop();
    }
  }
}

function splitOptions<Options>(given: readonly unknown[]): [Component[], Partial<Options>] {
  const last = given.at(-1);
  const hasOptions = Boolean(last) && !isComponent(last) && Object.getPrototypeOf(last) === Object.prototype;
  return hasOptions
    ? [given.slice(0, -1) as Component[], last as Partial<Options>]
    : [given as Component[], {}];
}
