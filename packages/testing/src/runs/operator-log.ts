import { describeTarget, type Client, type WriteRequest } from '@keelson/client';
import {
  Reconciler,
  TerminalError,
  type Context,
  type EventInput,
  type OwnOptions,
  type Result,
} from '@keelson/controller';
import { findDifferences, type Difference } from '@keelson/fields';
import type { Component } from '@keelson/manager';
import { describeObject, type KubeObject, type StoredObject } from '@keelson/resource';
import { toError } from '@keelson/timing';
import { isWork, type WriteSpy } from '../operators.js';

/** How the last reconcile of one object ended. */
export interface Ending {
  error?: Error;
  /** How many in a row have thrown in this step, and were to be retried. */
  failures: number;
  requeueAfter?: number | undefined;
  isFinalizing: boolean;
  hasReadClock: boolean;
  /** The names that it looked for and did not find. */
  missing: string[];
}

const mostEvents = 100;

/** What the operator has made in one run, and how its reconciles have ended. */
export class OperatorLog {
  /** By `describeObject`: the body with which the operator last created or applied each object that it made. */
  readonly bodies = new Map<string, KubeObject>();
  /** By `describeObject`: what the server filled into each object that was made with `create`, which then owns that too. */
  readonly defaults = new Map<string, Difference[]>();
  readonly ownOptions = new Map<string, OwnOptions>();
  readonly fieldManagers = new Set<string>();
  /** What has happened since the step began. */
  step = buildStep();
  readonly #endings = new Map<string, Ending>();
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  get endings(): Ending[] {
    return [...this.#endings.values()];
  }

  beginStep(): void {
    this.step = buildStep();
    for (const ending of this.#endings.values()) ending.failures = 0;
  }

  /** The reconciles of an object that is gone no longer count. */
  forgetAllBut(objects: readonly StoredObject[]): void {
    for (const uid of this.#endings.keys())
      if (!objects.some(({ metadata }) => metadata.uid === uid)) this.#endings.delete(uid);
  }

  readonly spy: WriteSpy = async (request, send) => {
    if (!isWork(request)) return send();
    const { resource, subResource, verb, fieldManager = '' } = request;
    this.fieldManagers.add(fieldManager);
    if (resource.kind === 'Pod' && (verb.startsWith('delete') || subResource === 'eviction'))
      this.step.hasRestartedPods = true;
    const isMaking = !subResource && (await this.#isMaking(request));
    // Before it is sent, as the answer may be lost, and after a crash none comes.
    if (isMaking && request.name) this.bodies.set(describeTarget(request), request.body as KubeObject);
    const answer = await send();
    if (isMaking) this.bodies.set(describeObject(answer), request.body as KubeObject);
    if (isMaking && verb === 'create') {
      const filled = findDifferences(request.body, answer).filter(
        ({ path, before }) => path[0] === 'spec' && before === undefined,
      );
      this.defaults.set(describeObject(answer), filled);
    }
    return answer;
  };

  /** Wraps the methods of a fresh reconciler, to see what each call asks for and how it ends. */
  observe(component: Component): Component {
    if (!(component instanceof Reconciler)) return component;
    const reconciler = component;
    for (const name of ['reconcile', 'finalize'] as const) {
      const method = reconciler[name]?.bind(reconciler);
      if (method)
        reconciler[name] = (object, context) =>
          this.#call(object, context, async (observed) => method(object, observed));
    }
    return component;
  }

  async #call(
    { metadata: { uid = '', deletionTimestamp } }: KubeObject,
    context: Context,
    work: (context: Context) => Promise<Result>,
  ): Promise<Result> {
    this.step.reconciles++;
    const ending: Ending = {
      failures: 0,
      isFinalizing: deletionTimestamp !== undefined,
      hasReadClock: false,
      missing: [],
    };
    try {
      const result = await work(this.#observeContext(context, ending));
      ending.requeueAfter = (result as { requeueAfter?: number } | undefined)?.requeueAfter;
      return result;
    } catch (error) {
      ending.error = toError(error);
      if (!(error instanceof TerminalError)) ending.failures = (this.#endings.get(uid)?.failures ?? 0) + 1;
      throw error;
    } finally {
      this.#endings.set(uid, ending);
    }
  }

  #observeContext(context: Context, ending: Ending): Context {
    const { own, track, client, clock, recordEvent } = context;
    const noteMissing = <T>(found: T, { name }: { name: string }): T => {
      if (!found) ending.missing.push(name);
      return found;
    };
    const find: Client['find'] = async (kind, key, options) =>
      noteMissing(await client.find(kind, key, options), key);
    const get: Client['get'] = (kind, key, options) =>
      client.get(kind, key, options).catch((error: unknown) => {
        noteMissing(undefined, key);
        throw error;
      });
    const now = (): number => {
      ending.hasReadClock = true;
      return clock.now();
    };
    return {
      ...context,
      client: override(client, { find, get }),
      clock: override(clock, { now }),
      track: async (kind, key) => noteMissing(await track(kind, key), key),
      own: async (dependent, options) => {
        const stored = await own(dependent, options);
        this.ownOptions.set(describeObject(stored), { ...options });
        return stored;
      },
      recordEvent: (event) => {
        if (this.step.events.length < mostEvents) this.step.events.push(event);
        recordEvent(event);
      },
    };
  }

  async #isMaking(request: WriteRequest): Promise<boolean> {
    const { verb, resource, namespace, name = '' } = request;
    if (verb !== 'apply') return verb === 'create';
    return (
      this.bodies.has(describeTarget(request)) || !(await this.#client.find(resource, { namespace, name }))
    );
  }
}

function buildStep(): { reconciles: number; events: EventInput[]; hasRestartedPods: boolean } {
  return { reconciles: 0, events: [], hasRestartedPods: false };
}

/** The other methods stay bound to `target`, as they use its private fields. */
function override<T extends object>(target: T, members: Partial<T>): T {
  return new Proxy(target, {
    get(_, name) {
      const member: unknown = Reflect.get(Object.hasOwn(members, name) ? members : target, name);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
}
