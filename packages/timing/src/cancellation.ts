import { setMaxListeners } from 'node:events';

/** The part of `AbortSignal` that requests use. */
export interface Signal {
  readonly aborted: boolean;
  readonly reason: unknown;
  throwIfAborted(): void;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}

/**
 * A controller and its signal in one, for work that is frequent and seldom aborted. On Node.js 20 every
 * `AbortSignal` costs three hidden classes, so one is made only for those who ask.
 */
export class Cancellation implements Signal {
  aborted = false;
  reason: unknown = undefined;
  #listeners: Set<() => void> | undefined;
  #controller: AbortController | undefined;

  get abortSignal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = (this.#controller = new AbortController());
    setMaxListeners(0, controller.signal);
    if (this.aborted) controller.abort(this.reason);
    return controller.signal;
  }

  abort(reason: Error): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.#controller?.abort(reason);
    for (const listener of this.#listeners ?? []) listener();
    this.#listeners = undefined;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(_type: 'abort', listener: () => void): void {
    if (!this.aborted) (this.#listeners ??= new Set()).add(listener);
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    this.#listeners?.delete(listener);
  }
}

/**
 * Aborts when either signal does. `AbortSignal.any` would leave a record in each source for as long as that
 * source lives, and a client's signal lives as long as the process. A listener is called once for each source.
 */
export function eitherSignal(first: Signal, second: Signal): Signal {
  return {
    get aborted(): boolean {
      return first.aborted || second.aborted;
    },
    get reason(): unknown {
      return first.aborted ? first.reason : second.reason;
    },
    throwIfAborted: () => [first, second].forEach((source) => source.throwIfAborted()),
    addEventListener: (...given) => [first, second].forEach((source) => source.addEventListener(...given)),
    removeEventListener: (...given) =>
      [first, second].forEach((source) => source.removeEventListener(...given)),
  };
}
