import { once } from 'node:events';
import { buildClock } from '@keelson/timing';

const atLoad = { setTimeout, clearTimeout, setImmediate };

/**
 * For the parts of the test cluster that outlast a test. A timer that is set while a test has fake timers on is
 * lost when they are turned off, and whatever waited for it would stand still in all later tests.
 */
export const realClock = buildClock(atLoad);

/** Fake timers that advance by themselves work, so this watches what the timers do, and not who made them. */
export async function assertTimersRun(): Promise<void> {
  // sinon, Vitest and Jest mark their fakes with `clock`, which tells even if they came before this module.
  if (setTimeout === atLoad.setTimeout && setImmediate === atLoad.setImmediate && !('clock' in setTimeout))
    return;
  const fired = Promise.all([
    new Promise((resolve) => setTimeout(resolve, 0)),
    new Promise((resolve) => setImmediate(resolve)),
  ]);
  // Fake timers leave this one alone.
  const late = once(AbortSignal.timeout(1000), 'abort');
  if (await Promise.race([fired.then(() => true), late.then(() => false)])) return;
  throw new Error(
    "Fake timers are on, and they stop the operator and its connections. Turn them off, and move time with env.clock.advance(). To fake the date alone, pass { toFake: ['Date'] } to useFakeTimers().",
  );
}
