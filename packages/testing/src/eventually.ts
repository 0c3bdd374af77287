import { setTimeout } from 'node:timers/promises';
import { assertTimersRun } from './time/real-timers.js';

/** For `eventually`. */
export interface EventuallyOptions {
  /** How long to keep trying, in milliseconds. Default: 10 s. */
  timeout?: number | undefined;
  /** The pause between tries, in milliseconds. Default: 25. */
  interval?: number | undefined;
}

/**
 * Calls `check` until it neither throws nor returns `false`, and resolves to what it returned.
 * When time runs out, it rejects with the last failure.
 *
 * @example
 * await eventually(async () => assert.ok(await client.find(Deployment, key)));
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  options: EventuallyOptions = {},
): Promise<T> {
  const { timeout = 10_000, interval = 25 } = options;
  if (typeof check !== 'function') {
    throw new TypeError('eventually takes a function that it can call again. Write eventually(() => …).');
  }
  if (!(timeout >= 0)) throw new RangeError(`timeout is ${timeout}. Give a number of milliseconds.`);
  await assertTimersRun();
  const deadline = performance.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      if (result === false)
        throw new Error(`The check still returned false after ${timeout} ms: ${check.toString()}`);
      return result;
    } catch (error) {
      if (performance.now() >= deadline) throw error;
    }
    await setTimeout(Math.max(0, Math.min(interval, deadline - performance.now())));
  }
}
