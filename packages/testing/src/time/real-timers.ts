import { setImmediate, setTimeout } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Fake timers that advance by themselves work, so this watches what the timers do, and not who made them. */
export async function assertTimersRun(): Promise<void> {
  // The named imports stay the real functions, even where the module's own properties are replaced.
  if (globalThis.setTimeout === setTimeout && globalThis.setImmediate === setImmediate) return;
  const fired = Promise.all([
    new Promise((resolve) => globalThis.setTimeout(resolve, 0)),
    new Promise((resolve) => globalThis.setImmediate(resolve)),
  ]);
  if (await Promise.race([fired, sleep(1000)])) return;
  throw new Error(
    "Fake timers are on, and they stop the operator and its connections. Turn them off, and move time with env.clock.advance(). To fake the date alone, pass { toFake: ['Date'] } to useFakeTimers().",
  );
}
