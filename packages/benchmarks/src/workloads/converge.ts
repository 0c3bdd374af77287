import { Observer } from '../cluster/observer.js';
import { countRequests } from '../cluster/requests.js';
import { assertConverged, loadWidgets } from '../cluster/widgets.js';
import { readServersCpuMs } from '../contestants/proc.js';
import { median } from '../report/statistics.js';
import { timeEdit } from './edit.js';
import { pairs, type Workload } from './workload.js';

/** Every contestant lists Widgets and ConfigMaps once, to fill its cache, in pages of 500 at the least. */
const countFirstLists = (widgets: number): number => Math.ceil(widgets / 500) + 1;

const convergeOf = (size: 'converge' | 'convergeLarge', without: Workload['without']): Workload => ({
  title: (sizes) => `Converge ${sizes[size]} objects, then edit ${Math.min(sizes.edits, sizes[size])}`,
  runs: (name) => (name === 'client-node' ? 1 : pairs),
  without,

  async measure(bench, contestant) {
    const { client, plane } = bench;
    const { [size]: count, edits } = bench.options.sizes;
    const namespace = await loadWidgets(client, count);
    const observer = await Observer.start(client, { namespace }, count);
    const before = await countRequests(plane);

    const figures = await bench.run(
      'converge',
      contestant,
      { namespace, mode: 'converge' },
      async (operator) => {
        const readyAt = await operator.ready();
        const cpuAtReady = operator.usage().cpuMs;
        const serversAtReady = readServersCpuMs(plane.directory);
        const doneAt = await operator.during('to write every status', observer.statuses(count));
        // Before the harness asks for the server's metrics, which is costly.
        const serversMs = readServersCpuMs(plane.directory) - serversAtReady;
        await operator.idle();
        const { cpuMs, peakRssMiB } = operator.usage();
        const { reconciles } = await operator.reconciles();
        const after = await countRequests(plane);
        await assertConverged(client, namespace, count);

        const latencies: number[] = [];
        for (let ordinal = 1; ordinal <= Math.min(edits, count); ordinal++) {
          const edit = timeEdit(client, observer, { namespace, ordinal, revision: 2 });
          latencies.push(await operator.during('to answer an edit', edit));
        }
        return {
          'CPU ms per object': (cpuMs - cpuAtReady) / count,
          'CPU ms per object, with start-up': cpuMs / count,
          "servers' CPU ms per object": serversMs / count,
          'reconciles per object': reconciles / count,
          'wall s': (doneAt - readyAt) / 1000,
          'peak RSS MiB': peakRssMiB,
          'writes per object': (after.writes - before.writes) / count,
          'reads after the first lists': Math.max(0, after.reads - before.reads - countFirstLists(count)),
          'spec to status p50 ms': median(latencies),
        };
      },
    );
    observer.stop();
    await assertConverged(client, namespace, count);
    return figures;
  },
});

export const converge = convergeOf('converge', ['go-apply']);
/** Go is run as it does best in `converge`, since each run takes a minute. */
export const convergeLarge = convergeOf('convergeLarge', [
  'keelson-client',
  'go-priority',
  'go-apply',
  'client-node',
  'bare-node',
]);
