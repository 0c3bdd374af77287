import { sleep, toError, type Logger } from '@keelson/client';

/** Runs a step again after the delay that it returns, or sooner when woken, and never twice at once. */
export class Stepper {
  readonly #stopping = new AbortController();
  #woken = new AbortController();
  #running: Promise<void> | undefined;

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  start(step: () => Promise<number>, { log, retryPeriod }: { log: Logger; retryPeriod: number }): void {
    const run = async (): Promise<void> => {
      let complaint = '';
      while (!this.signal.aborted) {
        const { signal: woken } = (this.#woken = new AbortController());
        const outcome = await step().catch(toError);
        const problem = typeof outcome === 'number' || outcome === this.signal.reason ? '' : outcome.message;
        if (problem && problem !== complaint)
          log.warn(`A Lease could not be taken, and is tried again. ${problem}`);
        complaint = problem;
        // After a failure no news cuts the pause short.
        await (typeof outcome === 'number' ? sleep(outcome, woken) : sleep(retryPeriod, this.signal)).catch(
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
