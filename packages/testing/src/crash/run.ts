import {
  ApiClient,
  ConnectionError,
  describeTarget,
  mergePatch,
  toError,
  type Backend,
  type WriteRequest,
} from '@keelson/client';
import type { Fault, Relay } from '@keelson/control-plane';
import type { Manager } from '@keelson/manager';
import type { KubeObject, StoredObject } from '@keelson/resource';
import type { ClusterAccess } from '../cluster-access.js';
import { isWork, withWrite, type Operators } from '../operators.js';
import { Footprint, toEndState, type EndState } from './end-state.js';
import type { CrashSafetyOptions, ScenarioContext, Trial } from './options.js';

export interface RunTools {
  access: ClusterAccess;
  operators: Operators;
  relay: Relay | undefined;
  options: CrashSafetyOptions;
}

export interface RunOutcome {
  writes: string[];
  /** How often the scenario waited for the operator, and then went on. */
  steps: number;
  /** False when the run never came to the trial's write or step. */
  wasDisturbed: boolean;
  result: EndState | Error;
}

const lag = 150;
const never = new Promise<never>(() => undefined);

/** One run of a scenario, in a namespace of its own, with one fault. */
export class ScenarioRun {
  readonly #tools: RunTools;
  readonly #trial: Trial;
  readonly #namespace: string;
  readonly #footprint: Footprint;
  readonly #writes: string[] = [];
  #manager: Manager | undefined;
  #restarting: Promise<void> | undefined;
  #watchFault: Fault | undefined;
  #hasBegun = false;
  #wasDisturbed = false;
  #settles = 0;
  #steps = 0;

  private constructor(tools: RunTools, trial: Trial, namespace: string) {
    this.#tools = tools;
    this.#trial = trial;
    this.#namespace = namespace;
    this.#footprint = new Footprint(namespace);
  }

  static async perform(tools: RunTools, trial: Trial): Promise<RunOutcome> {
    const run = new ScenarioRun(tools, trial, await tools.access.createNamespace());
    try {
      const result = await run.#play().catch(toError);
      return { writes: run.#writes, steps: run.#steps, wasDisturbed: run.#wasDisturbed, result };
    } finally {
      await run.#cleanUp();
    }
  }

  async #play(): Promise<EndState> {
    const { access, options, relay } = this.#tools;
    const backend = withWrite(access.connection.backend, async (request, send) => {
      const answer = await send();
      if (isWork(request)) this.#footprint.note(request, answer as StoredObject, false);
      // A wait with nothing after it is the end, not a step.
      this.#steps = this.#settles;
      return answer;
    });
    const context: ScenarioContext = {
      client: new ApiClient({ ...access.connection, backend }),
      namespace: this.#namespace,
      settled: () => this.#endStep(),
    };

    await this.#startOperator();
    await this.#settle();
    this.#hasBegun = true;
    if (this.#trial.fault === 'lag') this.#disturbWatches(relay?.lagWatches(lag));
    this.#beginStep();
    await options.scenario(context);
    this.#catchUp();
    await this.#settle();
    const objects = await this.#footprint.objects(access.client);
    return toEndState(objects, await options.externalState?.(context), this.#footprint, options.mask);
  }

  #beginStep(): void {
    if (this.#isAt('miss', this.#settles + 1)) this.#disturbWatches(this.#tools.relay?.holdWatches());
  }

  async #endStep(): Promise<void> {
    // The watches are held, so the operator will see this step and the next as one.
    if (this.#isAt('miss', ++this.#settles)) return;
    this.#catchUp();
    await this.#settle();
    this.#beginStep();
  }

  #disturbWatches(fault: Fault | undefined): void {
    this.#watchFault = fault;
    this.#wasDisturbed = fault !== undefined;
  }

  /** As after a watch that expired: what happened meanwhile is lost, and a list shows the result. */
  #catchUp(): void {
    if (this.#trial.fault !== 'miss' || !this.#watchFault) return;
    this.#tools.relay?.expireWatches();
    this.#watchFault.remove();
    this.#watchFault = undefined;
  }

  #settle(): Promise<void> {
    const { operators, options } = this.#tools;
    return operators.settled(options, async () => {
      const restarting = this.#restarting;
      await restarting;
      const activity = await operators.activity();
      return restarting === this.#restarting ? activity : ['the operator is restarting'];
    });
  }

  async #startOperator(): Promise<void> {
    const { components, scenario, mask, externalState, only, timeout, ...given } = this.#tools.options;
    const options = {
      ...given,
      shutdownGracePeriod: 1,
      cache: { namespaces: [this.#namespace], ...given.cache },
    };
    this.#manager = await this.#tools.operators.create(components(), options, (backend) =>
      this.#mortal(backend),
    );
    await this.#manager.start();
  }

  /** After a crash no request of the dead manager is ever answered, so none of its `catch` or `finally` blocks runs. */
  #mortal(backend: Backend): Backend {
    let isDead = false;
    const unlessDead = async <T>(send: () => Promise<T>): Promise<T> =>
      isDead ? never : send().finally(() => (isDead ? never : undefined));
    const write = async (request: WriteRequest): Promise<KubeObject> => {
      const answer = await backend.write(request);
      if (
        !isWork(request) ||
        !this.#footprint.note(request, answer as StoredObject, !this.#hasBegun) ||
        isDead
      )
        return answer;
      const name = request.name ?? (request.verb === 'create' ? answer.metadata.name : undefined);
      const count = this.#writes.push(
        this.#footprint.maskText(`${request.verb} ${describeTarget({ ...request, name })}`),
      );
      if (this.#isAt('crash', count)) {
        isDead = this.#wasDisturbed = true;
        this.#restarting = this.#stopOperator().then(() => this.#startOperator());
        // The next wait for the operator reports a failure.
        this.#restarting.catch(() => undefined);
      } else if (this.#isAt('lost', count)) {
        this.#wasDisturbed = true;
        throw new ConnectionError('The crash check dropped the answer to this write.', 'ECONNRESET');
      }
      return answer;
    };
    return {
      get: (request) => unlessDead(() => backend.get(request)),
      list: (request) => unlessDead(() => backend.list(request)),
      write: (request) => unlessDead(() => write(request)),
    };
  }

  #stopOperator(): Promise<void> {
    return this.#tools.operators.stop(this.#manager ? [this.#manager] : []);
  }

  #isAt(fault: Trial['fault'], count: number): boolean {
    return this.#trial.fault === fault && this.#trial.at === count;
  }

  /** With its operator gone, nothing else would remove the finalizers. */
  async #cleanUp(): Promise<void> {
    const { access } = this.#tools;
    this.#watchFault?.remove();
    await this.#restarting?.catch(() => undefined);
    await this.#stopOperator();
    const objects = (await this.#footprint.objects(access.client)).filter((object) =>
      this.#footprint.isDisposable(object),
    );
    const discard = async (object: StoredObject): Promise<void> => {
      if (object.metadata.finalizers?.length)
        await access.client
          .patch(object, mergePatch({ metadata: { finalizers: [] } }))
          .catch(() => undefined);
      await access.discard(object);
    };
    await Promise.all(objects.map(discard));
    await access.discard({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.#namespace } });
  }
}
