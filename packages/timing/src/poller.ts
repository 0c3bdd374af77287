import type { Clock } from './clock.js';
import { toError } from './to-error.js';
import { pause } from './wait.js';

/** Runs a step again after the delay that the step returns, or sooner when woken. Steps never overlap. */
export class Poller {
  readonly #clock: Clock;
  readonly #stopping = new AbortController();
  #woken = new AbortController();
  #running: Promise<void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Aborts on `stop`. */
  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** A step that throws runs again after `retryDelay`. `onFailure` hears of an error once, however often it repeats. */
  start(step: () => Promise<number>, retryDelay: number, onFailure: (error: Error) => void): void {
    const run = async (): Promise<void> => {
      let lastMessage = '';
      while (!this.signal.aborted) {
        this.#woken = new AbortController();
        try {
          const delay = await step();
          lastMessage = '';
          await pause(delay, this.#woken.signal, this.#clock);
        } catch (thrown) {
          const error = toError(thrown);
          if (error !== this.signal.reason && error.message !== lastMessage) onFailure(error);
          lastMessage = error.message;
          // A wake does not end this pause, or a stream of events would repeat the failure at full speed.
          await pause(retryDelay, this.signal, this.#clock);
        }
      }
    };
    this.#running = run();
  }

  readonly wake = (): void => {
    if (!this.#woken.signal.aborted) this.#woken.abort('woken');
  };

  /** Resolves when the step under way has ended. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.wake();
    await this.#running;
  }
}
