import type { Signal } from './cancellation.js';
import { toError } from './errors.js';

/** The longest delay that a Node timer takes; beyond it, the timer fires at once. */
export const longestTimer = 2 ** 31 - 1;

/** Rejects with the signal's own reason, which `node:timers/promises` would wrap. */
export async function sleep(milliseconds: number, signal?: Signal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = new Promise(
    (resolve) => (timer = setTimeout(resolve, Math.min(milliseconds, longestTimer))),
  );
  try {
    await abortable(elapsed, signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Stops waiting for shared work when `signal` aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: Signal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(toError(signal.reason));
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Doubles from `first` to `longest`, and picks from the upper half so that clients spread out. */
export function jitteredBackoff(failures: number, first: number, longest: number): number {
  return Math.min(longest, first * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** Refuses a duration that would make a timer fire at once. `Infinity` stands for never. */
export function assertDuration(option: string, value: number | undefined): void {
  if (value !== undefined && !(typeof value === 'number' && value > 0)) {
    throw new RangeError(`${option} is ${String(value)}. Give a number of milliseconds above 0.`);
  }
}
