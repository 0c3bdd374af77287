import { describeTarget, type Client, type WriteRequest } from '@keelson/client';
import {
  keepStoredValues,
  parseCreateOnly,
  Reconciler,
  TerminalError,
  type Context,
  type OwnOptions,
} from '@keelson/controller';
import type { Component } from '@keelson/manager';
import { describeObject, type KubeObject } from '@keelson/resource';
import { toError } from '@keelson/timing';
import { isWork, type WriteSpy } from '../operators.js';

/** By then, the default backoff has waited over a second in all. */
const mostFailures = 9;
const mostReconciles = 200;

/** What the operator has made in one run, and how its reconciles have ended. */
export class OperatorLog {
  /** By `describeObject`: the body with which the operator last created or applied each object that it made. */
  readonly bodies = new Map<string, KubeObject>();
  readonly ownOptions = new Map<string, OwnOptions>();
  /** Whether the last reconcile threw a `TerminalError`. */
  isTerminal = false;
  /** Rejects once the operator is plainly not coming to rest, which is sooner than a timeout. */
  readonly hopeless: Promise<never>;
  readonly #client: Client;
  #giveUp: (reason: Error) => void = () => undefined;
  #failures = 0;
  #reconciles = 0;

  constructor(client: Client) {
    this.#client = client;
    this.hopeless = new Promise((_, reject) => (this.#giveUp = reject));
    this.hopeless.catch(() => undefined);
  }

  beginStep(): void {
    this.#reconciles = 0;
  }

  readonly spy: WriteSpy = async (request, send) => {
    const isMaking = isWork(request) && !request.subResource && (await this.#isMaking(request));
    // Before it is sent, as the answer may be lost, and after a crash none comes.
    if (isMaking && request.name) this.bodies.set(describeTarget(request), request.body as KubeObject);
    const answer = await send();
    if (isMaking) this.bodies.set(describeObject(answer), request.body as KubeObject);
    return answer;
  };

  /** Wraps the methods of a fresh reconciler, to see the options of `own` and how each call ends. */
  observe(component: Component): Component {
    if (!(component instanceof Reconciler)) return component;
    const reconciler = component;
    for (const name of ['reconcile', 'finalize'] as const) {
      const method = reconciler[name]?.bind(reconciler);
      if (method)
        reconciler[name] = (object, context) =>
          this.#call(() => method(object, { ...context, own: this.#wrapOwn(context) }));
    }
    return component;
  }

  /** Removes from an object's copy what `once` and `createOnly` keep from an earlier spec. */
  maskKept(object: KubeObject & Record<string, unknown>): void {
    const { once, createOnly = [] } = this.ownOptions.get(describeObject(object)) ?? {};
    const {
      apiVersion,
      kind,
      metadata: { namespace, name },
    } = object;
    const masked = once
      ? { apiVersion, kind, metadata: { namespace, name } }
      : keepStoredValues(object, {}, parseCreateOnly(createOnly, object));
    if (masked === object) return;
    for (const field of Object.keys(object)) Reflect.deleteProperty(object, field);
    Object.assign(object, masked);
  }

  #wrapOwn({ own }: Context): Context['own'] {
    return async (dependent, options) => {
      const stored = await own(dependent, options);
      this.ownOptions.set(describeObject(stored), { ...options });
      return stored;
    };
  }

  async #call<T>(work: () => Promise<T> | T): Promise<T> {
    if (++this.#reconciles === mostReconciles)
      this.#giveUp(new Error(`It was reconciled ${mostReconciles} times after one change.`));
    try {
      const result = await work();
      [this.isTerminal, this.#failures] = [false, 0];
      return result;
    } catch (error) {
      this.isTerminal = error instanceof TerminalError;
      this.#failures = this.isTerminal ? 0 : this.#failures + 1;
      if (this.#failures === mostFailures)
        this.#giveUp(
          new Error(
            `It keeps throwing: ${toError(error).message}\nIf the spec is at fault, refuse it in the schema, or throw a TerminalError.`,
          ),
        );
      throw error;
    }
  }

  async #isMaking(request: WriteRequest): Promise<boolean> {
    const { verb, resource, namespace, name = '' } = request;
    if (verb !== 'apply') return verb === 'create';
    return (
      this.bodies.has(describeTarget(request)) || !(await this.#client.find(resource, { namespace, name }))
    );
  }
}
