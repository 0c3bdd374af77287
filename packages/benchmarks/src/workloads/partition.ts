import { Lease } from 'keelson/kinds';
import { eventually } from 'keelson/testing';
import { loadWidgets } from '../cluster/widgets.js';
import type { Operator } from '../contestants/operator.js';
import { mebibyte, type Workload } from './workload.js';

const [replicas, shards] = [3, 12];

export const partition: Workload = {
  title: (sizes) => `${replicas} replicas with partitionCache over ${sizes.partition} objects`,
  runs: () => 1,
  without: ['keelson-client', 'go-priority', 'go-fifo', 'go-apply', 'client-node', 'bare-node'],

  async measure(bench, contestant) {
    const { client } = bench;
    const count = bench.options.sizes.partition;
    const readHeap = async (operator: Operator): Promise<number> => {
      await operator.idle();
      return (await operator.afterCollection()).heap / mebibyte;
    };
    const measureAlone = (namespace: string, objects: number): Promise<number> =>
      bench.run('partition', contestant, { namespace, mode: 'sync' }, async (operator) => {
        await operator.ready();
        await operator.reconciles(objects);
        return readHeap(operator);
      });
    const empty = await measureAlone(await loadWidgets(client, 0), 0);
    const namespace = await bench.sharedWidgets(count);
    const whole = (await measureAlone(namespace, count)) - empty;

    // They join one by one, so the first has held everything and freed two thirds.
    const join = (running: Operator[]): Promise<number[]> =>
      bench.run('partition', contestant, { namespace, mode: 'sync', shards: namespace }, async (operator) => {
        await operator.ready();
        const all = [...running, operator];
        await eventually(
          async () => {
            const leases = await client.list(Lease, { labels: { 'keelson.dev/shards': namespace } });
            const holders = leases
              .filter(({ metadata }) => metadata.name.includes('-shard-'))
              .map(({ spec }) => spec.holderIdentity);
            return (
              holders.length === shards &&
              holders.every(
                (holder) =>
                  holder && holders.filter((other) => other === holder).length === shards / all.length,
              )
            );
          },
          { timeout: 120_000 },
        );
        // Less than a fair share, as the hash does not divide them exactly.
        await operator.reconciles(Math.floor((count / all.length) * 0.8));
        return all.length < replicas ? join(all) : Promise.all(all.map(readHeap));
      });
    const largest = Math.max(...(await join([]))) - empty;
    return {
      'cache heap MiB, one replica': whole,
      'cache heap MiB, largest of three': largest,
      'share of the cache heap': largest / whole,
    };
  },
};
