import { toError } from './errors.js';
import { sleep } from './timing.js';

/** Runs a step again after the delay that it returns, or sooner when woken, and never twice at once. */
export class Stepper {
  readonly #stopping = new AbortController();
  #woken = new AbortController();
  #running: Promise<void> | undefined;

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** `onFailure` hears of a failure once, however often it repeats. */
  start(step: () => Promise<number>, retryDelay: number, onFailure: (error: Error) => void): void {
    const run = async (): Promise<void> => {
      let complaint = '';
      while (!this.signal.aborted) {
        const { signal: woken } = (this.#woken = new AbortController());
        const outcome = await step().catch(toError);
        const failure = typeof outcome === 'number' || outcome === this.signal.reason ? undefined : outcome;
        if (failure && failure.message !== complaint) onFailure(failure);
        complaint = failure?.message ?? '';
        // After a failure no news cuts the pause short.
        await (typeof outcome === 'number' ? sleep(outcome, woken) : sleep(retryDelay, this.signal)).catch(
          () => undefined,
        );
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
