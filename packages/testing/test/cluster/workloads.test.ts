import assert from 'node:assert/strict';
import { isEvictionBlocked, mergePatch, type Client } from '@keelson/client';
import { findBinaries } from '@keelson/control-plane';
import { isConditionTrue } from '@keelson/resource';
import { Deployment, Job, Node, Pod, PodDisruptionBudget, StatefulSet } from '@keelson/resource/kinds';
import type { SimulatedNodes } from '../../src/backends/backend.js';
import { startCluster } from '../../src/backends/start-cluster.js';
import { startFixture, type Fixture } from './support/cluster.js';
import { Scene } from './support/scene.js';

const labels = { app: 'a' };
const selector = { matchLabels: labels };
const containers = [{ name: 'main', image: 'a' }];
const template = { metadata: { labels }, spec: { containers } };

describe('workloads', () => {
  let fixture: Fixture;
  let client: Client;
  let nodes: SimulatedNodes;
  let metadata: { namespace: string; name: string };
  const pods = () => client.list(Pod, { namespace: metadata.namespace });

  before(async function () {
    if (!(await findBinaries()).controllerManager) this.skip();
    fixture = await startFixture({ workloads: true });
    client = fixture.client;
    nodes = fixture.cluster.nodes!;
  });
  beforeEach(
    async () => (metadata = { namespace: (await Scene.open(client)).namespace.metadata.name, name: 'a' }),
  );
  after(() => (fixture as Fixture | undefined)?.stop());

  it('rolls out a Deployment, replaces a failed pod, and leaves nothing once it is deleted', async () => {
    const deployment = await client.create(
      Deployment.make({ metadata, spec: { replicas: 3, selector, template } }),
    );
    await fixture.idle();
    assert.equal((await client.get(Deployment, metadata)).status?.availableReplicas, 3);

    await client.patch(
      deployment,
      mergePatch({ spec: { template: { spec: { containers: [{ name: 'main', image: 'b' }] } } } }),
    );
    await fixture.idle();
    assert.deepEqual(
      (await pods()).map(({ spec }) => spec.containers[0]!.image),
      ['b', 'b', 'b'],
    );

    await nodes.failPod((await pods())[0]!);
    await fixture.idle();
    assert.deepEqual((await pods()).map(({ status }) => status?.phase).sort(), [
      'Failed',
      'Running',
      'Running',
      'Running',
    ]);

    await client.delete(deployment, { propagationPolicy: 'Foreground' });
    await fixture.idle();
    assert.deepEqual([await pods(), await client.find(Deployment, metadata)], [[], undefined]);
  });

  it('brings up a StatefulSet, and evicts from it only within its budget', async () => {
    await client.create(
      StatefulSet.make({ metadata, spec: { replicas: 2, serviceName: 'a', selector, template } }),
    );
    const budget = await client.create(
      PodDisruptionBudget.make({ metadata, spec: { minAvailable: 2, selector } }),
    );
    await fixture.idle();
    const first = await client.get(Pod, { ...metadata, name: 'a-0' });
    await assert.rejects(client.subResource('eviction').create(first), isEvictionBlocked);

    await client.patch(budget, mergePatch({ spec: { minAvailable: 1 } }));
    await fixture.idle();
    await client.subResource('eviction').create(first);
    await fixture.idle();
    assert.notEqual((await client.get(Pod, first.metadata)).metadata.uid, first.metadata.uid);
    assert.equal((await client.get(StatefulSet, metadata)).status?.readyReplicas, 2);
  });

  it('completes one Job and fails another, on request', async () => {
    const spec = { backoffLimit: 0, template: { spec: { containers, restartPolicy: 'Never' } } };
    for (const name of ['bad', 'good'])
      await client.create(Job.make({ metadata: { ...metadata, name }, spec }));
    await fixture.idle();
    const [bad, good] = (await pods()) as [Pod, Pod];
    await nodes.failPod(bad.metadata, { exitCode: 7 });
    await nodes.completePod(good);
    await fixture.idle();
    assert.ok(isConditionTrue(await client.get(Job, { ...metadata, name: 'bad' }), 'Failed'));
    assert.ok(isConditionTrue(await client.get(Job, { ...metadata, name: 'good' }), 'Complete'));
    assert.equal((await pods())[0]!.status?.containerStatuses?.[0]?.state?.terminated?.exitCode, 7);
    await assert.rejects(nodes.failPod(good), /Cannot fail Pod .*ended already/);
    await assert.rejects(nodes.failPod(good, { exitCode: 0 }), /use completePod/);
  });

  it('keeps a pod off a cordoned node, and removes it with its node', async () => {
    const node = await nodes.add('special', { labels: { disk: 'fast' } });
    await client.patch(node, mergePatch({ spec: { unschedulable: true } }));
    await fixture.idle();
    await client.create(Pod.make({ metadata, spec: { containers, nodeSelector: { disk: 'fast' } } }));
    await fixture.idle();
    assert.equal((await client.get(Pod, metadata)).status?.conditions?.[0]?.reason, 'Unschedulable');

    await client.patch(await client.get(Node, node.metadata), mergePatch({ spec: { unschedulable: false } }));
    await fixture.idle();
    const pod = await client.get(Pod, metadata);
    assert.deepEqual([pod.spec.nodeName, isConditionTrue(pod, 'Ready')], ['special', true]);

    await client.delete(node);
    await fixture.idle();
    assert.deepEqual(await pods(), []);
  });

  it('are refused on a backend with nodes of its own', async () => {
    await assert.rejects(startCluster({ backend: 'k3s', workloads: true }), /Leave out workloads/);
  });
});
