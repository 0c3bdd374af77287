import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { DryRunError, isConflict, isFieldManagerConflict, type Client, type Logger } from '@keelson/client';
import { buildFilter, Controller, ControllerMetrics, readDefinition, Reconciler } from '@keelson/controller';
import type { ManagerInternals, PlanSelection } from '@keelson/manager';
import {
  formatKey,
  isResource,
  type KindRef,
  type KubeObject,
  type Resource,
  type StoredObject,
} from '@keelson/resource';
import { toError, type Clock } from '@keelson/timing';
import { isStoringForbidden } from '@keelson/transport';
import { Registry } from 'prom-client';
import { readAllowedCalls, type AllowedCalls } from './allowed-calls.js';
import { applyGiven, kubectlManagers } from './apply-given.js';
import { guardCalls, guardProcess } from './call-guard.js';
import { compareCrds } from './crds.js';
import { describeObjects, mostRounds, type Entry, type Outcome, type Plans } from './describe-objects.js';
import { HiddenValues } from './hidden-values.js';
import { findHome, findLease } from './installation.js';
import { lookAhead } from './look-ahead.js';
import { ObjectPlan } from './object-plan.js';
import { PlannedClusters } from './planned-clusters.js';
import type { PlanReport } from './report.js';
import { describeRollouts } from './rollouts.js';
import { assertSelectionExists, buildSelector, listCached } from './selection.js';
import { describeSkipped, findObstacle, type Skipped } from './skipped.js';
import { describeTakeover } from './takeover.js';
import { judgeObject, passStopsToOwners, sumUp } from './verdicts.js';

export interface PlanInput extends PlanSelection {
  /** Plans as if these had been applied. */
  apply?: readonly KubeObject[] | undefined;
  /** The project's. Default: the reconciled kinds that come from `defineResource`. */
  resources?: readonly Resource[] | undefined;
  showValues?: boolean | undefined;
  /** The operator's namespace. Default: that of this pod, if any. */
  home?: string | undefined;
  /** Reasons that the caller knows for which the plan is incomplete. */
  stops?: readonly string[] | undefined;
  onProgress?: ((progress: { round: number; done: number; total: number }) => void) | undefined;
}

/** Reconciles every object with dry runs, again and again until a whole round changes nothing. */
export class Planner {
  readonly #manager: ManagerInternals;
  readonly #input: PlanInput;
  readonly #log: Logger;
  readonly #home: string | undefined;
  readonly #isSelected: (object: StoredObject) => boolean;
  readonly #reconcilers: Reconciler[];
  readonly #resources: readonly Resource[];
  readonly #values: HiddenValues;
  /** Whose writes these are, even if they go through the manager's own client. */
  readonly #current = new AsyncLocalStorage<ObjectPlan>();
  readonly #clusters: PlannedClusters;
  readonly #plans: Plans = new Map();
  readonly #skipped: Skipped[] = [];
  /** By the name of the reconciler. */
  readonly #allowed = new Map<string, AllowedCalls>();
  /** The objects that are being reconciled. */
  readonly #running = new Set<ObjectPlan>();
  #hasEnded = false;

  constructor(manager: ManagerInternals, input: PlanInput) {
    this.#manager = manager;
    this.#input = input;
    this.#log = manager.log;
    this.#home = input.home ?? findHome(manager);
    this.#isSelected = buildSelector(input);
    this.#values = new HiddenValues(input.showValues);
    this.#reconcilers = manager.components.filter((each) => each instanceof Reconciler);
    this.#resources =
      input.resources ?? [...new Set(this.#reconcilers.map(({ kind }) => kind))].filter(isResource);
    this.#clusters = new PlannedClusters(manager, {
      resources: this.#resources,
      values: this.#values,
      home: this.#home,
      getPlan: () => this.#current.getStore(),
    });
  }

  async plan(): Promise<PlanReport> {
    for (const reconciler of this.#reconcilers.filter(({ dryRunSafe }) => dryRunSafe === true))
      this.#allowed.set(readDefinition(reconciler).name, readAllowedCalls(reconciler));
    // Storing is forbidden here only if the whole process is the plan's, which in a test it is not.
    const release = isStoringForbidden()
      ? guardProcess({
          allowed: [...this.#allowed.values()],
          onRefused: (error) => this.#noteRefusedStep([...this.#running], error),
        })
      : undefined;
    try {
      return await this.#plan();
    } catch (thrown) {
      // The server's refusal of a given file may quote it, in the error's message and in its other fields.
      const { message } = toError(thrown);
      const shown = this.#values.hide(message);
      throw shown === message ? thrown : new Error(shown);
    } finally {
      this.#hasEnded = true;
      release?.();
    }
  }

  async #plan(): Promise<PlanReport> {
    if (this.#allowed.size === 0) {
      throw new Error(
        'No reconciler may run in a plan. Add "override readonly dryRunSafe = true" to each one that writes no files, or none while dryRun is true.',
      );
    }
    for (const { name } of this.#manager.clusters.opened) this.#clusters.get(name);
    const cluster = this.#clusters.get();
    const { client } = cluster;
    const { crds, gaps } = await compareCrds(client, this.#resources);
    const given = await this.#applyGiven(client);
    try {
      await this.#startControllers();
      await this.#runRounds((controller) => this.#listEntries(controller));
      const outcomes = await describeObjects(this.#plans, cluster, gaps, this.#values);
      const unplanned = await Promise.all(
        this.#skipped.map((each) => describeSkipped(each, cluster, (kind) => this.#listSelected(kind))),
      );
      await lookAhead(outcomes, {
        getCluster: this.#clusters.get,
        touch: this.#clusters.touch,
        values: this.#values,
        reconcile: (plans) => this.#reconcileAgain(plans),
      });
      passStopsToOwners(outcomes);
      const objects = [...outcomes.map(judgeObject), ...unplanned.flat()];
      if (objects.length === 0) await assertSelectionExists(cluster, this.#input);
      const takeover = await describeTakeover(outcomes, client, this.#input.namespace);
      const plans = [given, ...outcomes.map(({ plan }) => plan)];
      const stops = [...(this.#input.stops ?? []), ...given.refusedSteps].map((each) =>
        this.#values.hide(each),
      );
      return {
        ...sumUp(objects, stops, new Set(plans.flatMap((plan) => plan.listRestarting())).size),
        rollouts: describeRollouts(outcomes),
        applied: given.listChanges({ own: kubectlManagers, previous: [] }, this.#values),
        skipped: this.#skipped.map(({ reconciler, reason }) => ({
          reconciler: readDefinition(reconciler).name,
          reason,
        })),
        ...(takeover && { takeover }),
        crds,
      };
    } finally {
      await Promise.all([...this.#plans.keys()].map((controller) => controller.stop(AbortSignal.abort())));
      this.#current.disable();
    }
  }

  /** Plans the writes of the given objects. A step that has no dry run leaves out that object alone. */
  async #applyGiven(client: Client): Promise<ObjectPlan> {
    const { apply = [], namespace } = this.#input;
    const given = new ObjectPlan();
    for (const object of apply) {
      await this.#runAs(given, {}, () => applyGiven(client, object, namespace)).catch((error: unknown) => {
        if (!(error instanceof DryRunError)) throw error;
        given.noteRefusedStep(error);
      });
    }
    this.#clusters.written.clear();
    return given;
  }

  async #startControllers(): Promise<void> {
    const environment = {
      getCluster: this.#clusters.get,
      log: this.#log,
      metrics: new ControllerMetrics(new Registry()),
      lease: findLease(this.#manager, this.#home),
      clock: this.#buildClock(),
    };
    for (const reconciler of this.#reconcilers) {
      if (reconciler.dryRunSafe === true)
        this.#plans.set(new Controller(reconciler, environment), { reconciler, entries: new Map() });
      else this.#skipped.push({ reconciler, reason: 'it does not declare dryRunSafe' });
    }
    const started = [...this.#plans];
    const obstacles = await Promise.all(started.map(([controller]) => findObstacle(controller)));
    for (const [position, [controller, { reconciler }]] of started.entries()) {
      const reason = obstacles[position];
      if (reason === undefined) continue;
      this.#skipped.push({ reconciler, reason });
      this.#plans.delete(controller);
      await controller.stop(AbortSignal.abort());
    }
  }

  #buildClock(): Clock {
    const clock = this.#manager.reconcilerClock ?? this.#clusters.get().connection.clock;
    return {
      now: () => clock.now() + (this.#current.getStore()?.timeShift ?? 0),
      monotonic: () => clock.monotonic(),
      setTimer: (callback, delay) => clock.setTimer(callback, delay),
    };
  }

  #reconcileAgain(plans: Map<Outcome, ObjectPlan>): Promise<void> {
    return this.#runRounds((wanted) =>
      [...plans].flatMap(([{ controller, object }, plan]) => (controller === wanted ? { object, plan } : [])),
    );
  }

  async #runRounds(list: (controller: Controller) => Promise<Entry[]> | Entry[]): Promise<void> {
    for (let round = 1, isRestless = true; isRestless && round <= mostRounds; round++) {
      const work = await Promise.all(
        [...this.#plans.keys()].map(async (controller) => ({ controller, entries: await list(controller) })),
      );
      isRestless = await this.#runRound(round, work);
    }
    // A call that the last reconcile did not await has yet to reach its socket.
    await setImmediate();
  }

  /** Resolves to whether another round is needed. */
  async #runRound(round: number, work: { controller: Controller; entries: Entry[] }[]): Promise<boolean> {
    const progress = { round, done: 0, total: work.reduce((sum, { entries }) => sum + entries.length, 0) };
    let isRestless = false as boolean;
    for (const { controller, entries } of work) {
      const waiting = entries.values();
      const reconcileEach = async (): Promise<void> => {
        for (const { object, plan } of waiting) {
          if (!object.metadata.deletionTimestamp)
            await this.#reconcile(controller, formatKey(object.metadata), plan);
          // The running operator may have written the object since the plan listed it.
          isRestless ||= plan.hasChanged || (isConflict(plan.error) && !isFieldManagerConflict(plan.error));
          this.#input.onProgress?.({ ...progress, done: ++progress.done });
        }
      };
      await Promise.all(Array.from({ length: controller.definition.concurrency }, reconcileEach));
    }
    return isRestless;
  }

  async #reconcile(controller: Controller, key: string, plan: ObjectPlan): Promise<void> {
    const allowed = this.#allowed.get(controller.definition.name) ?? {};
    plan.hasChanged = false;
    this.#running.add(plan);
    const outcome = await this.#runAs(plan, allowed, () => this.#clusters.reconcile(controller, key, plan));
    this.#running.delete(plan);
    plan.noteResult(outcome);
  }

  /** Runs `work` with its writes and its refused calls noted in `plan`. */
  #runAs<T>(plan: ObjectPlan, allowed: AllowedCalls, work: () => Promise<T>): Promise<T> {
    const onRefused = (error: DryRunError): void => this.#noteRefusedStep([plan], error);
    return this.#current.run(plan, () => guardCalls({ allowed: [allowed], onRefused }, work));
  }

  #noteRefusedStep(plans: ObjectPlan[], error: DryRunError): void {
    for (const plan of plans) plan.noteRefusedStep(error);
    if (plans.length === 0 || this.#hasEnded)
      this.#log.warn(`A call outside any reconcile was refused: ${this.#values.hide(error.message)}`);
  }

  /** The objects that the operator would reconcile as it starts, each with its plan from the earlier rounds. */
  async #listEntries(controller: Controller): Promise<Entry[]> {
    const { kind, predicates } = controller.definition;
    const passes = buildFilter(kind, predicates, this.#log);
    const entries = this.#plans.get(controller)?.entries ?? new Map<string, Entry>();
    // One that the plan has deleted is not reconciled again, and is at rest.
    for (const { plan } of entries.values()) plan.hasChanged = false;
    const strays = controller.strayCache?.objects().filter(this.#isSelected) ?? [];
    // No predicate holds back a deletion.
    const objects = [...strays, ...(await this.#listSelected(kind))].filter(
      (object) => object.metadata.deletionTimestamp ?? passes({ type: 'added', object }),
    );
    return objects.map((object) => {
      const key = formatKey(object.metadata);
      const entry = { object, plan: entries.get(key)?.plan ?? new ObjectPlan() };
      entries.set(key, entry);
      return entry;
    });
  }

  async #listSelected(kind: KindRef<KubeObject>): Promise<StoredObject[]> {
    return (await listCached(this.#clusters.get(), kind)).filter(
      (object) => this.#isSelected(object) || this.#clusters.written.has(object.metadata.uid),
    );
  }
}
