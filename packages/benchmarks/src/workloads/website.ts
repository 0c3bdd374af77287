import { Deployment, Service } from 'keelson/kinds';
import { Observer } from '../cluster/observer.js';
import { countRequests } from '../cluster/requests.js';
import { assertConverged, loadWidgets } from '../cluster/widgets.js';
import { readServersCpuMs } from '../contestants/proc.js';
import { untilSteady } from '../waiting.js';
import { pairs, type Workload } from './workload.js';

export const website: Workload = {
  title: (sizes) => `Converge ${sizes.website} websites, then restart`,
  runs: () => pairs,
  without: ['keelson-client', 'go-priority', 'client-node', 'bare-node'],

  async measure(bench, contestant) {
    const { client, plane } = bench;
    const count = bench.options.sizes.website;
    const namespace = await loadWidgets(client, count);
    const settings = { namespace, mode: 'website' } as const;
    const countWrites = async (): Promise<number> => (await countRequests(plane)).writes;
    const observer = await Observer.start(client, { namespace }, count);
    const before = await countWrites();

    const converged = await bench.run('website', contestant, settings, async (operator) => {
      const readyAt = await operator.ready();
      const cpuAtReady = operator.usage().cpuMs;
      const serversAtReady = readServersCpuMs(plane.directory);
      const doneAt = await operator.during('to write every status', observer.statuses(count));
      // Before the harness asks for the server's metrics, which is costly.
      const serversMs = readServersCpuMs(plane.directory) - serversAtReady;
      await operator.idle();
      await untilSteady('the writes to end', countWrites);
      const { cpuMs, peakRssMiB } = operator.usage();
      const { reconciles } = await operator.reconciles();
      return {
        'CPU ms per object': (cpuMs - cpuAtReady) / count,
        "servers' CPU ms per object": serversMs / count,
        'reconciles per object': reconciles / count,
        'wall s': (doneAt - readyAt) / 1000,
        'peak RSS MiB': peakRssMiB,
      };
    });
    observer.stop();
    const between = await countWrites();

    const restarted = await bench.run('restart', contestant, settings, async (operator) => {
      await operator.ready();
      await operator.reconciles(count);
      const restingAt = performance.now();
      await operator.idle();
      return {
        'restart: CPU s': operator.usage().cpuMs / 1000,
        'restart: s to rest': (restingAt - operator.startedAt) / 1000,
      };
    });
    const writes = {
      'writes per object': (between - before) / count,
      'restart: writes': (await countWrites()) - between,
    };
    await assertConverged(client, namespace, count);
    for (const kind of [Deployment, Service]) {
      const { length } = await client.list({ apiVersion: kind.apiVersion, kind: kind.kind }, { namespace });
      if (length !== count) throw new Error(`Expected ${count} of kind ${kind.kind}, and found ${length}.`);
    }
    return { ...converged, ...restarted, ...writes };
  },
};
