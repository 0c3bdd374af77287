import { setTimeout } from 'node:timers/promises';
import { assertTimersRun } from './time/real-timers.js';

/** For `consistently`. */
export interface ConsistentlyOptions {
  /** How long the check has to hold, in milliseconds. Default: 500. */
  duration?: number | undefined;
  /** The pause between tries, in milliseconds. Default: 25. */
  interval?: number | undefined;
}

/**
 * Calls `check` for a while, and rejects as soon as it throws or returns `false`. To show that the
 * operator has not done something, `env.settled()` and one assertion are quicker and surer.
 *
 * @example
 * await consistently(async () => assert.ok(await client.find(Pod, key)), { duration: 1000 });
 */
export async function consistently(check: () => unknown, options: ConsistentlyOptions = {}): Promise<void> {
  const { duration = 500, interval = 25 } = options;
  if (typeof check !== 'function')
    throw new TypeError('consistently takes a function that it can call again. Write consistently(() => …).');
  if (!(duration >= 0)) throw new RangeError(`duration is ${duration}. Give a number of milliseconds.`);
  await assertTimersRun();
  const began = performance.now();
  for (let elapsed = 0; ; elapsed = performance.now() - began) {
    if ((await check()) === false)
      throw new Error(`The check returned false after ${Math.round(elapsed)} ms: ${check.toString()}`);
    if (elapsed >= duration) return;
    await setTimeout(Math.min(interval, duration - elapsed));
  }
}
