import { setTimeout } from 'node:timers/promises';

/** Polls until `check` gives something truthy. */
export async function until(check: () => unknown, timeout = 15_000): Promise<void> {
  const deadline = performance.now() + timeout;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${check.toString()}`);
    await setTimeout(5);
  }
}
