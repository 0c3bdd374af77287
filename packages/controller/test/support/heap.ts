import { setImmediate } from 'node:timers/promises';
import { relay } from '../../../../test/support/cluster.js';
import { collectGarbage } from '../../../../test/support/collect-garbage.js';

/** In MiB. */
export async function measureHeap(): Promise<number> {
  // It keeps the bodies that pass through it.
  relay.clear();
  await setImmediate();
  // The first may only finish a marking that began earlier, and V8 keeps unused hidden classes through two more.
  for (let collections = 0; collections < 4; collections++) collectGarbage();
  return process.memoryUsage().heapUsed / 2 ** 20;
}
