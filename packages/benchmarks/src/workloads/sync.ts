import { mebibyte, pairs, type Workload } from './workload.js';

function syncOf(size: 'sync' | 'syncLarge'): Workload {
  return {
    title: (sizes) => `Sync ${sizes[size]} objects`,
    runs: (name) => (name === 'client-node' ? 1 : pairs),
    without: ['keelson-client', 'go-apply', 'bare-node'],

    async measure(bench, contestant) {
      const count = bench.options.sizes[size];
      const namespace = await bench.sharedWidgets(count);
      const settings = { namespace, mode: 'sync', observe: 'event-loop' } as const;
      return bench.run(`sync-${count}`, contestant, settings, async (operator) => {
        const readyAt = await operator.ready();
        await operator.reconciles(count);
        const reconciledAt = performance.now();
        // A block is recorded only once the event loop has turned again.
        await operator.idle();
        const { reconciles, checksum, longestBlockMs } = await operator.reconciles();
        const { cpuMs, peakRssMiB } = operator.usage();
        const { heap } = await operator.afterCollection();
        if (reconciles !== count || checksum !== (count * (count + 1)) / 2) {
          throw new Error(
            `It did not reconcile each of ${count} Widgets once: ${reconciles} reconciles, checksum ${checksum}.`,
          );
        }
        return {
          'wall s': (readyAt - operator.startedAt) / 1000,
          'wall s, with a reconcile of each': (reconciledAt - operator.startedAt) / 1000,
          'CPU s': cpuMs / 1000,
          'peak RSS MiB': peakRssMiB,
          'heap MiB': heap / mebibyte,
          ...(longestBlockMs !== undefined && { 'longest event loop block ms': longestBlockMs }),
        };
      });
    },
  };
}

export const sync = syncOf('sync');
export const syncLarge = syncOf('syncLarge');
