import assert from 'node:assert/strict';
import { Lease } from '@keelson/resource/kinds';
import fc from 'fast-check';
import { namesUpTo, putThings } from '../../../test/replicas/population.js';
import { admin, complaints, namespace, plane, relay } from '../../../test/support/cluster.js';
import { Thing } from '../../../test/support/kinds.js';
import { until } from '../../../test/support/until.js';
import { Manager } from '../src/index.js';
import { shardOf, shareOf } from '../src/leases/shard-plan.js';
import { gate, run, settled, TestReconciler } from './support/operator.js';

const steady = (count = 6) => ({
  shards: { name: 'set', count, leaseDuration: 120_000, retryPeriod: 300 },
  shutdownGracePeriod: 30_000,
});
const brief = (count = 6) => ({ shards: { name: 'set', count, leaseDuration: 2000, retryPeriod: 200 } });
const untilShares = (managers: Manager[], size: number) =>
  until(() => managers.every(({ heldShards }) => heldShards.length === size));
const names = namesUpTo(40);

describe('shards', () => {
  it('hash keys as every release has to', () => {
    // The first four bytes of the SHA-256 of "abc" are ba7816bf.
    assert.deepEqual([shardOf('abc', 256), shardOf('abc', 7)], [0xbf, 0xba7816bf % 7]);
  });

  it('are shared out evenly, and all of them', () => {
    const property = fc.property(
      fc.uniqueArray(fc.string(), { minLength: 1 }),
      fc.integer({ min: 1, max: 256 }),
      (members, count) => {
        const shares = members.map((member) => shareOf(member, members, count));
        const choices = shares.flatMap(({ size, firstChoice }) =>
          Array.from({ length: size }, (_, n) => firstChoice + n),
        );
        assert.deepEqual([choices.length, new Set(choices).size], [count, count]);
        assert.ok(shares.every(({ size }) => Math.abs(size - count / members.length) < 1));
      },
    );
    fc.assert(property, { seed: 6 });
  });

  it('divide the work and not the cache, and are balanced as replicas join and leave', async () => {
    const reconcilers = [0, 1, 2].map(() => new TestReconciler());
    const managers: Manager[] = [];
    for (const reconciler of reconcilers) {
      managers.push(await run(reconciler, steady()));
      await untilShares(managers, 6 / managers.length);
    }
    await putThings(names, 1);
    for (const manager of managers) await settled(manager);
    assert.deepEqual(reconcilers.flatMap(({ passes }) => [...new Set(passes)]).sort(), names.toSorted());
    assert.ok(reconcilers.every(({ passes }) => passes.length > 0));
    assert.equal(managers.filter(({ isLeader }) => isLeader).length, 1);
    relay.clear();
    assert.equal((await managers[0]!.client.list(Thing, { namespace })).length, names.length);
    assert.equal(relay.count({ resource: 'things' }), 0);

    await managers.shift()!.stop();
    await untilShares(managers, 3);
    await until(() => new Set([...reconcilers[1]!.passes, ...reconcilers[2]!.passes]).size === names.length);
    assert.deepEqual([(await admin.list(Lease, { namespace })).length, complaints()], [6 + 2, []]);
  });

  it('are drained before they are handed over', async () => {
    const { opened, open } = gate();
    await putThings(names, 1);
    const [busy, joining] = [
      new TestReconciler({ concurrency: 40, reconcile: () => opened }),
      new TestReconciler(),
    ];
    const first = await run(busy, steady(2));
    await until(() => busy.passes.length === names.length);
    const second = await run(joining, steady(2));
    const renewals = () => relay.count({ resource: 'leases', verb: 'update' });
    const before = renewals();
    await until(() => renewals() > before + 8);
    assert.deepEqual([second.heldShards, joining.passes], [[], []]);
    open();
    await untilShares([first, second], 1);
    await until(() => joining.passes.length > 0);
  });

  it('pass from a silent replica to the others, who remove its Lease, and it joins again', async () => {
    const silent = await run([], brief());
    const other = await run([], { ...brief(), kubeconfig: await plane.writeKubeconfig({ namespace }) });
    await untilShares([silent, other], 3);
    const away = relay.reset(() => true);
    await untilShares([other], 6);
    assert.deepEqual(silent.heldShards, []);
    await until(async () => (await admin.list(Lease, { namespace })).length === 7);
    away.remove();
    await untilShares([silent, other], 3);
  });

  it('refuse a replica with another count, and take one once the old replicas are gone', async () => {
    const old = await run([], brief(4));
    await untilShares([old], 4);
    await assert.rejects(
      run([], brief(8)),
      /has 8 shards for "set", but .* is running with 4.*stop every replica first/,
    );
    assert.equal(old.heldShards.length, 4);

    relay.reset(() => true);
    await untilShares([old], 0);
    await untilShares(
      [await run([], { ...brief(8), kubeconfig: await plane.writeKubeconfig({ namespace }) })],
      8,
    );
  });

  it('leave runnables to the leader when there is an election too', async () => {
    let runs = 0;
    const options = { ...steady(2), leaderElection: { name: 'election' } };
    const managers = [
      await run({ run: async () => void runs++ }, options),
      await run({ run: async () => void runs++ }, options),
    ];
    await untilShares(managers, 1);
    for (const manager of managers) await settled(manager);
    assert.deepEqual([runs, managers.map(({ isLeader }) => isLeader)], [1, [true, false]]);
  });

  it('have a name and a count', () => {
    assert.throws(() => new Manager({ shards: { count: 2 } }), /shards.name is missing/);
    assert.throws(() => new Manager({ shards: { name: 'a', count: 0 } }), /from 1 to 256/);
  });
});
