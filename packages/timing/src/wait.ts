import { Cancellation, type Signal } from './cancellation.js';
import { systemClock } from './clock.js';
import { toError } from './to-error.js';

/** One signal, or several of which any may abort. */
type Signals = Signal | undefined | readonly (Signal | undefined)[];

/** Rejects with the signal's own reason, which `node:timers/promises` would wrap. */
export function sleep(milliseconds: number, signals?: Signals, clock = systemClock): Promise<void> {
  let cancel = (): void => undefined;
  const elapsed = new Promise<void>((resolve) => (cancel = clock.setTimer(resolve, milliseconds)));
  return [signals]
    .flat()
    .reduce(abortable<void>, elapsed)
    .finally(cancel);
}

/** As `sleep`, but an abort only ends the wait early. For loops that check the signal themselves. */
export function pause(milliseconds: number, signal?: Signal, clock = systemClock): Promise<void> {
  return sleep(milliseconds, signal, clock).catch(() => undefined);
}

/** Stops waiting for `work` when `signal` aborts. The work itself goes on, as others may share it. */
export function abortable<T>(work: Promise<T>, signal: Signal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(toError(signal.reason));
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Gives `work` a signal that aborts with `explain()` after `milliseconds`. The timer ends with the work. */
export function withDeadline<T>(
  milliseconds: number,
  explain: () => Error,
  work: (deadline: AbortSignal) => Promise<T>,
  clock = systemClock,
): Promise<T> {
  const deadline = new Cancellation();
  const cancelTimer = clock.setTimer(() => deadline.abort(explain()), milliseconds);
  return work(deadline.abortSignal).finally(cancelTimer);
}

/** Doubles from `first` to `longest`, and picks from the upper half so that clients spread out. */
export function jitteredBackoff(failures: number, first: number, longest: number): number {
  return Math.min(longest, first * 2 ** failures) * (0.5 + Math.random() / 2);
}

/**
 * Returns a function that resolves to the result of a run of `work` which starts after the call. Runs never
 * overlap, and all who call during one run share the next.
 */
export function shareNextRun<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  let next: Promise<T> | undefined;
  return () =>
    (next ??= Promise.allSettled([running]).then(() => {
      next = undefined;
      return (running = work());
    }));
}
