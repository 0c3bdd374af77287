import type { Operators, SettleOptions } from '../operators.js';

/** The clock of an environment's reconcilers. Between calls it runs with real time. */
export interface TestClock {
  /** What `context.clock.now()` gives. */
  now(): number;
  /** Sets the time of day, and fires no timer. A shared environment goes back to the real time after each test. */
  set(time: Date | number): void;
  /**
   * Fires the `requeueAfter`, backoff, debounce and resync timers that fall due in this many milliseconds, in order,
   * and settles after each. A key that waits for a later retry does not hold it up.
   */
  advance(milliseconds: number, options?: SettleOptions): Promise<void>;
}

export function buildTestClock(operators: Operators): TestClock {
  const { clock } = operators;
  return {
    now: () => clock.now(),
    set(time) {
      if (!Number.isFinite(Number(time)))
        throw new RangeError(`Cannot set the clock to ${String(time)}. Give a valid Date, or milliseconds.`);
      clock.set(Number(time));
    },
    async advance(milliseconds, options) {
      if (!(Number.isFinite(milliseconds) && milliseconds >= 0))
        throw new RangeError(
          `Cannot advance the clock by ${milliseconds}. Give a finite number of milliseconds, from 0 up.`,
        );
      await clock.advance(milliseconds, () => operators.settled(options, () => operators.activity(true)));
    },
  };
}
