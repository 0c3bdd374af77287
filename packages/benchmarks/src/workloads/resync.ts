import { Observer } from '../cluster/observer.js';
import { countRequests } from '../cluster/requests.js';
import { assertConverged, loadWidgets } from '../cluster/widgets.js';
import { untilSteady } from '../waiting.js';
import type { Workload } from './workload.js';

/** The shortest that client-go allows. */
const resyncMs = 1000;

/** More than the one reconcile per object that may still be queued from converging. */
const rounds = 3;

export const resync: Workload = {
  title: (sizes) => `Resync of ${sizes.resync} converged objects`,
  without: ['go-apply', 'bare-node'],
  runs: () => 1,

  async measure(bench, contestant) {
    const { client, plane } = bench;
    const count = bench.options.sizes.resync;
    const namespace = await loadWidgets(client, count);
    const observer = await Observer.start(client, { namespace }, count);
    const writes = async (): Promise<number> => (await countRequests(plane)).writes;

    const figures = await bench.run(
      'resync',
      contestant,
      { namespace, mode: 'converge', resyncMs },
      async (operator) => {
        await operator.ready();
        await operator.during('to write every status', observer.statuses(count));
        await operator.idle();
        const before = await writes();
        const { reconciles } = await operator.reconciles();
        await operator.reconciles(reconciles + rounds * count);
        await untilSteady('the writes of a resync to end', writes);
        return { writes: (await writes()) - before };
      },
    );
    observer.stop();
    await assertConverged(client, namespace, count);
    return figures;
  },
};
