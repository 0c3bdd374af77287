import { ApiClient, compose, currentVersion, describeTarget, type Middleware } from '@keelson/client';
import type { Fault } from '@keelson/control-plane';
import type { StoredObject } from '@keelson/resource';
import { toError } from '@keelson/timing';
import type { ScenarioContext } from '../crash/options.js';
import { isWork } from '../operators.js';
import { NotSettledError } from './describe-error.js';
import { Masks } from './masks.js';
import { OperatorLog } from './operator-log.js';
import { readFinalState, readState } from './read-state.js';
import { removeRun } from './remove-run.js';
import { RunOperator, type RunState } from './run-operator.js';
import type { RunTools } from './run-tools.js';
import type { Snapshot } from './snapshot.js';
import { TouchedObjects } from './touched-objects.js';
import { isMissingSteps, type Trial } from './trial.js';

/** What a run does as the operator's user. */
export interface Script {
  play(context: ScenarioContext, run: ScenarioRun): Promise<void>;
  /** Takes the place of `settled`. */
  wait?(log: OperatorLog): Promise<void>;
  /** The script ends at rest. Each state has the external state, and of what other controllers made only the claims. */
  isExploring?: boolean;
  /** Whether its first step does nothing. */
  beginsAtRest?: boolean;
}

/** The state after one step. */
export interface Rest {
  step: number;
  snapshot: Snapshot;
  /** Whether a reconcile has asked to run again later. */
  isProvisional: boolean;
  hasRestartedPods: boolean;
}

export interface RunOutcome extends Pick<RunOperator, 'writes' | 'disturbed'> {
  /** How often the scenario waited for the operator, and then went on. */
  steps: number;
  /** The scenario's own writes, each with a version at which it was the latest of the scenario's. */
  history: { write: string; version: string }[];
  /** False when the run never came to the trial's write or step. */
  wasDisturbed: boolean;
  /** The last is the end, unless there is an `error`. */
  rests: Rest[];
  error: Error | undefined;
  touched: TouchedObjects;
}

const lag = 150;

/** One run of a scenario, in a namespace of its own, with one fault. */
export class ScenarioRun implements RunState {
  readonly trial: Trial;
  readonly namespace: string;
  readonly masks: Masks;
  readonly touched: TouchedObjects;
  readonly log: OperatorLog;
  readonly rests: Rest[] = [];
  step = 0;
  readonly #tools: RunTools;
  readonly #script: Script;
  readonly #operator: RunOperator;
  readonly #history: RunOutcome['history'] = [];
  #watchFault: Fault | undefined;
  #staleFault: Fault | undefined;
  #wasDisturbed = false;
  #steps = 0;

  private constructor(
    tools: RunTools,
    script: Script,
    trial: Trial,
    namespace: string,
    reference?: RunOutcome,
  ) {
    const { client } = tools.access;
    this.#tools = tools;
    this.#script = script;
    this.trial = trial;
    this.namespace = namespace;
    this.masks = new Masks(namespace);
    this.touched = new TouchedObjects(client, namespace, this.masks, reference?.touched);
    this.log = new OperatorLog(client);
    this.#operator = new RunOperator(tools, this);
  }

  static async perform(
    tools: RunTools,
    script: Script,
    trial: Trial,
    reference?: RunOutcome,
  ): Promise<RunOutcome> {
    const run = new ScenarioRun(tools, script, trial, await tools.access.createNamespace(), reference);
    tools.operators.spy = run.log.spy;
    try {
      const error = await run.#play().then(() => undefined, toError);
      const { writes, disturbed } = run.#operator;
      const { rests, touched } = run;
      const wasDisturbed = run.#wasDisturbed || disturbed !== undefined;
      return {
        writes,
        disturbed,
        steps: run.#steps,
        history: run.#history,
        wasDisturbed,
        rests,
        error,
        touched,
      };
    } finally {
      await run.#cleanUp();
    }
  }

  async #play(): Promise<void> {
    const context = this.#buildContext();
    await this.#operator.start();
    await this.#settle();
    if (this.trial.fault === 'lag')
      this.#disturbWatches(this.#tools.access.relay?.lagWatches({}, { duration: lag }));
    await this.#beginStep();
    await this.#script.play(context, this);
    if (this.#script.isExploring) return;
    await this.#catchUp();
    if (this.#operator.isDown) await this.#catchUp();
    if (this.trial.fault === 'stale') {
      await this.#record(context, false);
      await this.#restartBehind();
    }
    await this.#record(context, true);
  }

  #buildContext(): ScenarioContext {
    const { connection } = this.#tools.access;
    const write: Middleware['write'] = async (next, request) => {
      const counts = isWork(request) && (await this.touched.expect(request, 'scenario'));
      const answer = await next.write(request);
      // Its finalizer would have gone by now, and this write would have made a new object.
      if (isMissingSteps(this.trial) && request.verb === 'apply' && answer.metadata.deletionTimestamp)
        throw new Error(`${describeTarget(request)} is still being deleted.`);
      if (counts) {
        this.touched.note(request, answer as StoredObject);
        // A delete may be answered with a Status, which has no version.
        const version = answer.metadata.resourceVersion || (await currentVersion(connection, request));
        this.#history.push({ write: this.masks.text(`${request.verb} ${describeTarget(request)}`), version });
      }
      // A wait with nothing after it is the end, not a step.
      this.#steps = this.step - 1;
      return answer;
    };
    const settled = async (): Promise<void> => {
      // The watches are held, so the operator will see this step and the next as one.
      if (this.#isAt('miss')) {
        this.step++;
        return;
      }
      // A wait takes longer than all else, and the run has just had one.
      if (this.step > 1 || !this.#script.beginsAtRest) await this.#catchUp();
      // It has died on its way, and comes back after the next step.
      if (this.#operator.isDown) {
        this.step++;
        return;
      }
      await this.#record(context, this.#script.isExploring ?? false);
      await this.#beginStep();
    };
    const client = new ApiClient({ connection, backend: compose([{ write }], connection.backend) });
    const context = { client, namespace: this.namespace, settled };
    return context;
  }

  /** An exploration's first step only sets up. */
  async #beginStep(): Promise<void> {
    this.step++;
    this.log.beginStep();
    if (this.#isAt('miss')) this.#disturbWatches(this.#tools.access.relay?.holdWatches());
    if (!this.#isAt('down') || (this.#script.isExploring && this.step === 1)) return;
    this.#wasDisturbed = true;
    await this.#operator.stop();
  }

  /** Ends the fault of a step, and waits for the operator. */
  async #catchUp(): Promise<void> {
    if (this.#operator.isDown && isMissingSteps(this.trial)) await this.#operator.start();
    if (this.trial.fault === 'miss' && this.#watchFault) {
      // As after a watch that expired: what happened meanwhile is lost, and a list shows the result.
      this.#tools.access.relay?.expireWatches();
      this.#watchFault.remove();
      this.#watchFault = undefined;
    }
    await this.#settle();
  }

  /** The watches lag too, so that whoever read the past has time to act on it. */
  async #restartBehind(): Promise<void> {
    const { relay } = this.#tools.access;
    const past = this.#history[this.trial.at - 1];
    if (!relay || !past) return;
    await this.#operator.stop();
    this.#staleFault = relay.fallBehind(past.version);
    this.#disturbWatches(
      relay.lagWatches(({ query }) => query.get('resourceVersion') === past.version, { duration: lag }),
    );
    await this.#operator.start();
    await this.#settle();
  }

  async #record(context: ScenarioContext, isFinal: boolean): Promise<void> {
    const { log, step } = this;
    const reading = { ...this.#tools, run: this, context, isExploring: this.#script.isExploring ?? false };
    const snapshot = await (isFinal
      ? readFinalState(reading, () => this.#settle())
      : readState(reading, false));
    const isProvisional = !isFinal && log.endings.some(({ requeueAfter }) => requeueAfter !== undefined);
    this.rests.push({ step, snapshot, isProvisional, hasRestartedPods: log.step.hasRestartedPods });
  }

  #disturbWatches(fault: Fault | undefined): void {
    this.#watchFault = fault;
    this.#wasDisturbed = fault !== undefined;
  }

  async #settle(): Promise<void> {
    const { operators, options } = this.#tools;
    if (this.#script.wait) return this.#script.wait(this.log);
    await operators.settled(options).catch((error: unknown) => {
      throw new NotSettledError(error, this.log);
    });
  }

  #isAt(fault: 'miss' | 'down'): boolean {
    return this.trial.fault === fault && [0, this.step].includes(this.trial.at);
  }

  async #cleanUp(): Promise<void> {
    const { access, operators } = this.#tools;
    this.#watchFault?.remove();
    this.#staleFault?.remove();
    await operators.restarting?.catch(() => undefined);
    operators.restarting = operators.spy = undefined;
    await this.#operator.stop();
    await removeRun(access, this.namespace, this.touched);
  }
}
