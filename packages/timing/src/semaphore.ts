import type { Signal } from './cancellation.js';
import { Fifo } from './fifo.js';
import { toError } from './to-error.js';

/** Returns false if its caller has stopped waiting. */
type Waiter = () => boolean;

/**
 * Lets a fixed number of callers work at once. Those who wait are grouped in flows, and the flows take turns.
 * So a flow with thousands of calls delays a call of another flow by one of its own, not by thousands.
 */
export class Semaphore {
  #free: number;
  readonly #waiters = new Map<unknown, Fifo<Waiter>>();
  readonly #turns = new Fifo<{ flow: unknown; waiters: Fifo<Waiter> }>();

  constructor(size: number) {
    this.#free = size;
  }

  /** Returns a promise only if the caller has to wait. Unless that promise rejects, call `release` once. */
  acquire(flow?: unknown, signal?: Signal): Promise<void> | undefined {
    if (this.#free > 0) {
      this.#free--;
      return undefined;
    }
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => reject(toError(signal?.reason));
      signal?.addEventListener('abort', abort);
      this.#findWaiters(flow).push(() => {
        signal?.removeEventListener('abort', abort);
        resolve();
        return !signal?.aborted;
      });
    });
  }

  release(): void {
    for (let turn = this.#turns.shift(); turn; turn = this.#turns.shift()) {
      const waiter = turn.waiters.shift();
      if (turn.waiters.isEmpty) this.#waiters.delete(turn.flow);
      else this.#turns.push(turn);
      if (waiter?.()) return;
    }
    this.#free++;
  }

  #findWaiters(flow: unknown): Fifo<Waiter> {
    let waiters = this.#waiters.get(flow);
    if (!waiters) {
      this.#waiters.set(flow, (waiters = new Fifo()));
      this.#turns.push({ flow, waiters });
    }
    return waiters;
  }
}
