import assert from 'node:assert/strict';
import { findBinaries } from '@keelson/control-plane';
import { toCrd } from '@keelson/resource';
import { installCrd } from '../../src/crds.js';
import { eventually } from '../../src/eventually.js';
import { Crate, Depot, startFixture, type Fixture } from './support/cluster.js';
import { scenarios } from './support/scenarios.js';
import { ref, Scene } from './support/scene.js';

describe('the collector, beside kube-controller-manager', () => {
  let ours: Fixture;
  let real: Fixture;
  const realScenes = new Map<string, Scene>();

  before(async function () {
    if (!(await findBinaries()).controllerManager) this.skip();
    [ours, real] = await Promise.all([startFixture(), startFixture({ garbageCollection: false })]);
    for (const kind of [Crate, Depot]) {
      await Promise.all([ours, real].map(({ client }) => installCrd(client, toCrd(kind))));
    }
    // All at once, and before it starts: it is slow to see CRDs, and takes five seconds over a namespace.
    for (const [title, { act }] of Object.entries(scenarios)) {
      const scene = await Scene.open(real.client);
      realScenes.set(title, scene);
      await act(scene);
    }
    await real.cluster.plane!.startControllerManager(['garbagecollector', 'namespace']);
    // An end state in which nothing changes proves something only once the real one is at work.
    const canary = await Scene.open(real.client);
    await canary.make('child', { owners: [ref(canary.namespace)], kind: Depot });
    await canary.delete(canary.namespace);
    await eventually(async () => assert.deepEqual(await canary.survivors(), ['no namespace']), {
      timeout: 40_000,
    });
  });
  after(() => Promise.all([ours, real].map(async (fixture?: Fixture) => fixture?.stop())));

  for (const [title, { act, survivors }] of Object.entries(scenarios)) {
    it(title, async () => {
      const scene = await Scene.open(ours.client);
      await act(scene);
      await ours.idle();
      assert.deepEqual(await scene.survivors(), survivors);
      await eventually(async () =>
        assert.deepEqual(await realScenes.get(title)!.survivors(), survivors, 'the real one differs'),
      );
    });
  }
});
