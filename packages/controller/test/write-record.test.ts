import assert from 'node:assert/strict';
import { mergePatch } from '@keelson/client';
import { RetryError } from '@keelson/controller';
import { getInternals } from '@keelson/manager';
import { findCondition } from '@keelson/resource';
import { ConfigMap } from '@keelson/resource/kinds';
import { admin, configMap, namespace, putThing, relay } from '../../../test/support/cluster.js';
import { until } from '../../../test/support/until.js';
import { inspected } from '../../../test/support/inspector.js';
import {
  getThing,
  owning,
  run,
  runOnFakeClock,
  settled,
  TestReconciler,
} from '../../../test/support/operator.js';
import { measureHeap } from './support/heap.js';

describe('an idle operator keeps under 5 MiB more', () => {
  it('after 20 applies of a ConfigMap of 0.86 MiB that it does not cache', async () => {
    const reconciler = new TestReconciler({
      reconcile: async ({ spec }, { client }) => {
        for (let n = 0; n < spec.size; n++)
          await client.apply(configMap('large', `${n}`.padEnd(900_000, 'x')));
      },
    });
    await putThing('a', { size: 1 });
    const manager = await run(reconciler, inspected);
    await settled(manager);
    const before = await measureHeap();
    await putThing('a', { size: 20 });
    await settled(manager, 30_000);
    const grown = (await measureHeap()) - before;
    assert.match((await admin.get(ConfigMap, { namespace, name: 'large' })).data!.value!, /^19x/);
    assert.ok(grown < 5, `${grown} MiB`);
  });
});

describe('a reconcile that fails', () => {
  it('is not woken early by its own writes to dependents, whichever comes first of event and response', async () => {
    const reconciler = owning([ConfigMap], async (_, { own }) => {
      const value = String(reconciler.reconciled.length);
      await Promise.all(Array.from({ length: 30 }, (_, n) => own(configMap(`child-${n}`, value))));
      throw new RetryError('Busy', { after: 60_000 });
    });
    await putThing('a');
    const { clock, manager } = await runOnFakeClock(reconciler);
    for (const count of [1, 2]) {
      await until(() => reconciler.reconciled.length >= count);
      await until(async () => (await getInternals(manager).activity(undefined, true)).length === 0);
      assert.equal(reconciler.reconciled.length, count);
      await clock.advance(60_000);
    }
  });
});

describe("a condition's lastTransitionTime", () => {
  it("comes from the reconciler's clock", async () => {
    await putThing('a');
    const { clock, manager } = await runOnFakeClock(
      new TestReconciler({
        reconcile: (_, { setCondition }) => setCondition({ type: 'Ready', status: 'True', reason: 'Done' }),
      }),
    );
    await settled(manager);
    const { lastTransitionTime } = findCondition(await getThing(), 'Ready')!;
    assert.equal(Date.parse(lastTransitionTime), Math.floor(clock.now() / 1000) * 1000);
  });
});

describe('the echo of a write', () => {
  it("starts no reconcile once a later one has read it, where someone else's change does", async () => {
    const reconciler = owning([ConfigMap], async (_, { own, setCondition }) => {
      await own(configMap('child', 'a'));
      setCondition({ type: 'Ready', status: 'True', reason: 'Done' });
    });
    const manager = await run(reconciler);
    const held = relay.holdWatches({ resource: 'configmaps' });
    await putThing('a');
    await until(() => reconciler.reconciled.length === 2);
    held.remove();
    await settled(manager);
    assert.equal(reconciler.reconciled.length, 2);

    await admin.patch(configMap('child', 'a'), mergePatch({ metadata: { labels: { by: 'other' } } }));
    await settled(manager);
    assert.equal(reconciler.reconciled.length, 3);
  });
});
