import { setTimeout } from 'node:timers/promises';

/** Polls until `check` gives something truthy. */
export async function until(check: () => unknown): Promise<void> {
  const deadline = performance.now() + 10_000;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${check.toString()}`);
    await setTimeout(5);
  }
}
