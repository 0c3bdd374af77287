/** Cancels a timer. It does nothing once the timer has fired. */
export type CancelTimer = () => void;

/** Where queues, Leases, backoff and certificates get their time, so that a test can set it. All values are milliseconds. */
export interface Clock {
  /** The time since the epoch, for timestamps. It may jump. */
  now(): number;
  /** The time since some moment in this process, for durations and deadlines. It never goes back. */
  monotonic(): number;
  /** Calls back once, after any delay. With `Infinity` it never does. */
  setTimer(callback: () => void, delay: number): CancelTimer;
}

/** The longest delay that a Node.js timer takes. With a longer one it fires at once. */
export const longestTimer = 2 ** 31 - 1;

export function buildClock(timers: Pick<typeof globalThis, 'setTimeout' | 'clearTimeout'>): Clock {
  return {
    now: () => Date.now(),
    monotonic: () => performance.now(),
    setTimer(callback, delay) {
      let timer: NodeJS.Timeout;
      const wait = (remaining: number): void => {
        if (remaining > longestTimer) timer = timers.setTimeout(wait, longestTimer, remaining - longestTimer);
        else timer = timers.setTimeout(callback, Math.max(0, remaining));
      };
      wait(delay);
      return () => timers.clearTimeout(timer);
    },
  };
}

export const systemClock = buildClock(globalThis);

/** Refuses a duration that would make a timer fire at once. `Infinity` stands for never. */
export function assertDuration(option: string, value: number | undefined): void {
  if (value !== undefined && !(typeof value === 'number' && value > 0)) {
    throw new RangeError(`${option} is ${String(value)}. Give a number of milliseconds above 0.`);
  }
}
