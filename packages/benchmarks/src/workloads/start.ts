import { mebibyte, type Workload } from './workload.js';

export const start: Workload = {
  title: () => 'Start to ready, no objects',
  runs: () => 3,
  without: ['keelson-client', 'go-apply', 'bare-node'],

  async measure(bench, contestant) {
    const namespace = await bench.sharedWidgets(0);
    return bench.run('start', contestant, { namespace, mode: 'converge' }, async (operator) => {
      const readyAt = await operator.ready();
      const { cpuMs, rssMiB } = operator.usage();
      const { reconciles, heap } = await operator.afterCollection();
      if (reconciles > 0) throw new Error(`It made ${reconciles} reconciles in an empty namespace.`);
      return {
        'CPU s': cpuMs / 1000,
        'wall s': (readyAt - operator.startedAt) / 1000,
        'RSS MiB': rssMiB,
        'heap MiB': heap / mebibyte,
      };
    });
  },
};
