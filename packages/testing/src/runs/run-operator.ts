import { describeTarget, type WriteRequest } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import type { Manager } from '@keelson/tools';
import { isWebhook } from '@keelson/webhook';
import { isWork } from '../operators.js';
import { buildFaultInjector, type WriteCounter } from './fault-injector.js';
import type { Masks } from './masks.js';
import type { OperatorLog } from './operator-log.js';
import type { RunTools } from './run-tools.js';
import type { TouchedObjects } from './touched-objects.js';
import { findPlace, idOf, type Trial, type Write } from './trial.js';

/** What the operator needs to know of its run. */
export interface RunState {
  readonly trial: Trial;
  readonly namespace: string;
  readonly masks: Masks;
  readonly touched: TouchedObjects;
  readonly log: OperatorLog;
  /** From 1. Before the scenario begins, 0. */
  step: number;
}

/** The operator of one run, through all its restarts. It meets the trial's fault if that is at a write. */
export class RunOperator {
  readonly writes: Write[] = [];
  /** The write that met the fault, and its number in this run. */
  disturbed: { description: string; at: number } | undefined;
  /** Whether it has stopped, and waits for the run to start it. */
  isDown = false;
  readonly #tools: RunTools;
  readonly #run: RunState;
  #manager: Manager | undefined;

  constructor(tools: RunTools, run: RunState) {
    this.#tools = tools;
    this.#run = run;
  }

  async start(): Promise<void> {
    this.isDown = false;
    const { access, operators } = this.#tools;
    const { components, mask, externalState, timeout, ...given } = this.#tools.options;
    const { trial, namespace, log } = this.#run;
    const options = {
      ...given,
      log: (given.log ?? access.log).child({ trial: idOf(trial) }),
      shutdownGracePeriod: 1,
      cache: { ...given.cache, namespaces: given.cache?.namespaces ?? [namespace] },
    };
    const crashable = components().flatMap((each) => (isWebhook(each) ? [] : log.observe(each)));
    const interceptor = buildFaultInjector(this.#buildCounter());
    this.#manager = await operators.create(crashable, options, { interceptor });
    await this.#manager.start();
  }

  stop(): Promise<void> {
    this.isDown = true;
    return this.#tools.operators.stop(this.#manager ? [this.#manager] : []);
  }

  #buildCounter(): WriteCounter {
    const { operators } = this.#tools;
    const run = this.#run;
    const describe = (request: WriteRequest): Write => ({
      description: run.masks.text(`${request.verb} ${describeTarget(request)}`),
      place: findPlace(this.writes, run.step, request),
    });
    return {
      counts: async (request) =>
        isWork(request) && run.touched.expect(request, run.step > 0 ? 'operator' : 'starting operator'),
      onStored: (request, answer, isDead) => {
        if (run.step > 0) run.touched.note(request, answer as StoredObject);
        const name = request.name ?? (request.verb === 'create' ? answer.metadata.name : undefined);
        if (!isDead) this.writes.push(describe({ ...request, name }));
      },
      isDue: (fault, request) => {
        if (this.disturbed || run.trial.fault !== fault) return false;
        const isWithheld = fault === 'before' || fault === 'refused';
        const write = isWithheld ? describe(request) : this.writes.at(-1);
        if (!write || write.place !== run.trial.place) return false;
        this.disturbed = { description: write.description, at: this.writes.length + Number(isWithheld) };
        return true;
      },
      onCrash: () => {
        operators.restarting = this.stop().then(() =>
          run.trial.fault === 'overtaken' ? undefined : this.start(),
        );
        // The next wait for the operator reports a failure.
        operators.restarting.catch(() => undefined);
      },
    };
  }
}
