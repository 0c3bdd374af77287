import { setMaxListeners } from 'node:events';
import type { ConnectionHooks, Logger } from '@keelson/client';
import { ControllerMetrics, Reconciler, type Controller } from '@keelson/controller';
import { longestTimer } from '@keelson/timing';
import type { Registry } from 'prom-client';
import { Assignments } from './assignments.js';
import type { Clusters } from './clusters.js';
import {
  activateReconciler,
  activateRunnable,
  type Active,
  type Component,
  type Duty,
} from './components.js';
import { Coordination } from './coordination.js';
import { CatchUp } from './leases/catch-up.js';
import type { Drain } from './leases/coordinator.js';
import { parseInspectorAddress, type ManagerOptions } from './options.js';
import type { Runnable } from './runnable.js';

export interface RuntimeTools {
  options: ManagerOptions;
  clusters: Clusters;
  hooks: ConnectionHooks;
  log: Logger;
  registry: Registry;
  onFailure: (error: Error) => void;
}

/** The components of a started manager, and what each of them may do in this replica. */
export class Runtime {
  readonly coordination: Coordination | undefined;
  readonly #tools: RuntimeTools;
  readonly #metrics: ControllerMetrics;
  readonly #active = new Map<Component, Active>();
  readonly #elected = new Assignments();
  readonly #everywhere = new Assignments();
  readonly #stopped = new AbortController();
  /** Set by a stop: the end of all work that needs a Lease. */
  #drained: Promise<unknown> | undefined;

  constructor(tools: RuntimeTools) {
    const { options, clusters } = tools;
    this.#tools = tools;
    this.#metrics = new ControllerMetrics(tools.registry);
    setMaxListeners(0, this.#stopped.signal);
    const hooks = { ...tools.hooks, cluster: clusters.get().connection.server.cluster };
    const isCoordinated = options.leaderElection ?? options.shards;
    this.coordination =
      isCoordinated && new Coordination(options, { ...tools, hooks, assign: (duty) => this.#assign(duty) });
  }

  get controllers(): Controller[] {
    return [...this.#active.values()].flatMap(({ controller }) => controller ?? []);
  }

  /** What keeps this replica from being at rest. */
  activity(): string[] {
    const work = this.controllers.flatMap((each) =>
      each.activity().map((line) => `${each.definition.name}: ${line}`),
    );
    const isChecking = this.#tools.clusters.opened.some(({ rechecks }) => rechecks.isBusy);
    return isChecking ? ['the cache is being checked after a takeover', ...work] : work;
  }

  has(component: Component): boolean {
    return this.#active.has(component);
  }

  /** Fills its caches. It works once the runtime has started, and has a duty for it. */
  add(component: Reconciler | Runnable): Active {
    const { options, clusters, log, onFailure } = this.#tools;
    const isInspected = parseInspectorAddress(options) !== undefined;
    const active =
      component instanceof Reconciler
        ? activateReconciler(component, { cluster: clusters.get, log, metrics: this.#metrics, isInspected })
        : activateRunnable(component, clusters.get(), log, onFailure);
    this.#active.set(component, active);
    this.#assignmentsOf(active).add(active);
    return active;
  }

  async drain(component: Component): Promise<void> {
    const active = this.#active.get(component);
    if (!active) return;
    await this.#withGracePeriod((deadline) => active.stop(deadline));
  }

  /** Only after it has drained, so that no Lease is released under it. */
  remove(component: Component): void {
    const active = this.#active.get(component);
    if (active) this.#assignmentsOf(active).remove(active);
    this.#active.delete(component);
  }

  async start(): Promise<void> {
    const { signal } = this.#stopped;
    this.#everywhere.begin({ signal, assertHeld: undefined, covers: () => true, leads: true });
    await this.coordination?.start();
  }

  /** In order: what needs a Lease drains, the Leases are released, and the rest stops. */
  stop(): Promise<void> {
    return this.#withGracePeriod(async (deadline) => {
      const stopAll = (needsLeadership: boolean): Promise<unknown> =>
        Promise.all(
          [...this.#active.values()]
            .filter((each) => each.needsLeadership === needsLeadership)
            .map((each) => each.stop(deadline)),
        );
      this.#drained = stopAll(true);
      await Promise.all([this.#drained, this.coordination?.stop()]);
      await stopAll(false);
      this.#stopped.abort(new Error('The manager has stopped.'));
    });
  }

  #assignmentsOf({ needsLeadership }: Active): Assignments {
    return needsLeadership && this.coordination ? this.#elected : this.#everywhere;
  }

  #assign(given: Duty): Drain {
    // A Lease that arrives during a stop is only released again.
    const takeover = this.#drained ? undefined : new CatchUp(this.#tools.clusters.opened, given.signal);
    const duty: Duty = { ...given, takeover };
    if (takeover) this.#elected.begin(duty);
    return async () => {
      await (this.#drained ?? this.#withGracePeriod((deadline) => this.#elected.end(duty, deadline)));
      return !this.#elected.isRunning(duty);
    };
  }

  async #withGracePeriod(stop: (deadline: AbortSignal) => Promise<unknown>): Promise<void> {
    const { shutdownGracePeriod = 30_000 } = this.#tools.options;
    const deadline = new AbortController();
    setMaxListeners(0, deadline.signal);
    const expire = (): void =>
      deadline.abort(new Error(`The shutdown grace period of ${shutdownGracePeriod} ms is over.`));
    const timer = setTimeout(expire, Math.min(shutdownGracePeriod, longestTimer));
    await stop(deadline.signal).finally(() => clearTimeout(timer));
  }
}
