import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { ConfigMap } from '@keelson/resource/kinds';
import fc from 'fast-check';
import { admin, afterTest, namespace, plane } from '../support/cluster.js';
import { Thing } from '../support/kinds.js';
import { until } from '../support/until.js';
import { followThings, namesUpTo, putThings } from './population.js';
import { Replica, unfencedWrites } from './replica.js';

const seed = Number(process.env.CHAOS_SEED ?? 1);
/** Each cycle has every fault once, in an order that the seed decides. */
const cycles = Number(process.env.CHAOS_CYCLES ?? 3);
const names = namesUpTo(2000);
const count = 6;
const patience = 180_000;

const faults = ['SIGKILL', 'SIGSTOP', 'stall', 'restart'] as const;
const cycle = fc.tuple(
  fc.shuffledSubarray([...faults], { minLength: faults.length }),
  fc.array(fc.nat(9999), { minLength: 4, maxLength: 4 }),
);
const script = fc
  .sample(cycle, { seed, numRuns: cycles })
  .flatMap(([order, picks]) => order.map((fault, n) => ({ fault, pick: picks[n]! })));

const lease = { name: 'chaos', leaseDuration: 4000 };
const shardOf = (name: string) =>
  `chaos-shard-${hash('sha256', `${namespace}/${name}`, 'buffer').readUInt32BE() % count}`;
const modes = {
  leader: { optionsOf: () => ({ leaderElection: lease }), leaseFor: () => 'chaos' },
  // Two of every three replicas partition their caches, beside one that does not.
  shard: {
    optionsOf: (n: number) => ({ shards: { ...lease, count, partitionCache: n % 3 < 2 } }),
    leaseFor: shardOf,
  },
};

describe(`three replicas over ${names.length} objects (seed ${seed})`, function () {
  this.timeout((script.length + 2) * patience);

  for (const [mode, { optionsOf, leaseFor }] of Object.entries(modes)) {
    it(`converge in ${mode} mode, and begin no write without the Lease`, async () => {
      const everyone: Replica[] = [];
      let started = 0;
      const start = async () =>
        void everyone.push(
          await Replica.start({
            latency: 20,
            options: { ...optionsOf(started++), requestTimeout: 10_000, cache: { stallTimeout: 5000 } },
          }),
        );
      const followed = followThings();
      afterTest(followed.stop);
      await putThings(names, 0);
      await Promise.all([start(), start(), start()]);

      for (const [round, { fault, pick }] of script.entries()) {
        const victim = await busyHolder(everyone, pick, () =>
          putThings(names.slice(pick % 1800).slice(0, 200), round + 1),
        );
        const superseded = () => until(async () => (await victim.holdings()).length === 0, patience);
        if (fault === 'SIGKILL') {
          await victim.end('SIGKILL');
          await Promise.all([start(), superseded()]);
        } else if (fault === 'SIGSTOP') {
          victim.process.kill('SIGSTOP');
          await superseded();
          victim.process.kill('SIGCONT');
        } else if (fault === 'stall') {
          const hanging = victim.relay.hang(() => true);
          victim.relay.stallWatches();
          await superseded();
          hanging.remove();
        } else {
          await plane.stopApiServer();
          await plane.startApiServer();
        }
      }

      await until(() => followed.converged().length === names.length, patience);
      await until(
        async () =>
          (await admin.list(Thing, { namespace })).every(
            ({ metadata, status }) => status?.seen === metadata.generation,
          ),
        patience,
      );
      const children = new Map(
        (await admin.list(ConfigMap, { namespace })).map(({ metadata, data }) => [metadata.name, data!.size]),
      );
      for (const { metadata, spec } of await admin.list(Thing, { namespace }))
        assert.equal(children.get(metadata.name), String(spec.size), metadata.name);
      assert.equal(everyone.filter(({ isAlive }) => isAlive).length, 3, 'no replica gave up');
      assert.ok(everyone.flatMap((replica) => replica.writes()).length >= names.length * 2);
      assert.deepEqual(unfencedWrites(everyone, leaseFor).slice(0, 10), []);
    });
  }
});

/** A replica that has just written, so that the fault finds reconciles under way. */
async function busyHolder(
  everyone: Replica[],
  pick: number,
  makeWork: () => Promise<void>,
): Promise<Replica> {
  const living = everyone.filter(({ isAlive }) => isAlive);
  const written = (replica: Replica) => replica.relay.count({ verb: 'apply' });
  await until(
    async () => (await Promise.all(living.map((replica) => replica.holdings()))).flat().length > 0,
    patience,
  );
  const before = living.map(written);
  await makeWork();
  const busy = () => living.filter((replica, n) => written(replica) > before[n]!);
  await until(() => busy().length > 0, patience);
  return busy()[pick % busy().length]!;
}
