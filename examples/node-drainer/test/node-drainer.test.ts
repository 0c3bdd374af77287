import assert from 'node:assert/strict';
import { findCondition, mergePatch, withOwner, type Draft } from 'keelson';
import { DaemonSet, Deployment, Node, Pod, PodDisruptionBudget } from 'keelson/kinds';
import { eventually, shareEnvironment } from 'keelson/testing';
import { needsControllerManager } from '../../../test/support/needs-controller-manager.js';
import { NodeDrain } from '../src/api.js';
import { NodeDrainReconciler } from '../src/reconciler.js';

const labels = { app: 'web' };
const selector = { matchLabels: labels };
const containers = [{ name: 'main', image: 'nginx' }];

// Each test has a node of its own, named after its namespace.
const podOn = (node: string, name: string): Draft<Pod> =>
  Pod.make({ metadata: { namespace: node, name }, spec: { nodeName: node, containers } });
const drainOf = (nodeName: string, force = false, name = nodeName): Draft<NodeDrain> =>
  NodeDrain.make({ metadata: { name }, spec: { nodeName, force } });

describe('the node-drainer operator', () => {
  const shared = shareEnvironment({ crds: [NodeDrain], workloads: true });

  before(needsControllerManager);
  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);

  it('survives a crash after any write', async () => {
    await shared.env.checkCrashSafety({
      rbac: true,
      components: () => [new NodeDrainReconciler()],
      async scenario({ client, namespace }) {
        await shared.env.nodes.add(namespace);
        await client.create(podOn(namespace, 'a'));
        await client.apply(drainOf(namespace, true));
      },
    });
  }).timeout(300_000);

  describe('while it runs', () => {
    let name: string;

    beforeEach(async () => {
      name = shared.namespace;
      await shared.env.nodes.add(name, { labels: { pool: name } });
      await shared.env.run(new NodeDrainReconciler(), { rbac: true });
    });

    // Cluster-scoped objects do not go with the namespace.
    afterEach(async () => {
      await shared.env.client.deleteAllOf(NodeDrain, {});
      await shared.env.settled();
    });

    async function apply(draft: Draft<NodeDrain>): Promise<NodeDrain> {
      const { metadata } = await shared.env.client.apply(draft);
      await shared.env.settled();
      return shared.env.client.get(NodeDrain, metadata);
    }

    async function isCordonedWithout(drain: NodeDrain): Promise<boolean> {
      await shared.env.client.delete(drain);
      await shared.env.settled();
      return (await shared.env.client.get(Node, { name })).spec.unschedulable ?? false;
    }

    const pods = () => shared.env.client.list(Pod, { namespace: name });
    const reasonOf = (drain: NodeDrain) => findCondition(drain, 'Drained')?.reason;

    it('evicts within a disruption budget, and goes on when that allows', async () => {
      const { client, nodes } = shared.env;
      const metadata = { namespace: name, name: 'web' };
      const template = { metadata: { labels }, spec: { containers, nodeSelector: { pool: name } } };
      await client.create(Deployment.make({ metadata, spec: { replicas: 3, selector, template } }));
      await client.create(PodDisruptionBudget.make({ metadata, spec: { selector, minAvailable: 2 } }));
      await shared.env.settled();

      // The replacement has nowhere to run, so the budget stays spent.
      const stuck = await apply(drainOf(name));
      assert.equal(reasonOf(stuck), 'Blocked');
      assert.equal(stuck.status?.remainingPods, 2);
      assert.deepEqual(
        stuck.status.blocked?.map(({ reason }) => reason),
        ['DisruptionBudget', 'DisruptionBudget'],
      );

      const spare = `${name}-spare`;
      await nodes.add(spare, { labels: { pool: name } });
      await eventually(async () => assert.equal(reasonOf(await client.get(NodeDrain, { name })), 'Drained'));
      await shared.env.settled();
      assert.deepEqual(
        (await pods()).map(({ spec }) => spec.nodeName),
        [spare, spare, spare],
      );
    });

    it("leaves a DaemonSet's pod, and takes one without a controller only by force", async () => {
      const { client } = shared.env;
      const template = { metadata: { labels }, spec: { containers } };
      const metadata = { namespace: name, name: 'agent' };
      const agents = await client.create(DaemonSet.make({ metadata, spec: { selector, template } }));
      await client.create(withOwner(podOn(name, 'agent'), agents));
      await client.create(podOn(name, 'bare'));

      const { status } = await apply(drainOf(name));
      assert.deepEqual(status?.blocked, [{ pod: `${name}/bare`, reason: 'NoController' }]);
      assert.equal(reasonOf(await apply(drainOf(name, true))), 'Drained');
      assert.deepEqual(
        (await pods()).map((pod) => pod.metadata.name),
        ['agent'],
      );
    });

    it('goes past a pod that the server refuses to evict', async () => {
      const { client } = shared.env;
      await client.patch(await client.create(podOn(name, 'a')), mergePatch({ metadata: { labels } }));
      await client.create(podOn(name, 'b'));
      // Before the budgets: when a pod changes, the disruption controller updates only one of its budgets.
      await shared.env.settled();
      for (const budget of ['one', 'two']) {
        const metadata = { namespace: name, name: budget };
        await client.create(PodDisruptionBudget.make({ metadata, spec: { selector, minAvailable: 0 } }));
      }
      await shared.env.settled();

      const { status } = await apply(drainOf(name, true));
      assert.deepEqual(
        [status?.remainingPods, status?.blocked],
        [1, [{ pod: `${name}/a`, reason: 'Refused' }]],
      );
    });

    it('uncordons the node when its last drain is deleted', async () => {
      const [first, second] = [await apply(drainOf(name)), await apply(drainOf(name, false, 'second'))];
      assert.deepEqual([await isCordonedWithout(first), await isCordonedWithout(second)], [true, false]);
    });

    it("keeps an admin's cordon", async () => {
      await shared.env.client.patch(
        Node.make({ metadata: { name } }),
        mergePatch({ spec: { unschedulable: true } }),
      );
      assert.equal(await isCordonedWithout(await apply(drainOf(name))), true);
    });

    it('reports a node that does not exist', async () => {
      assert.equal(reasonOf(await apply(drainOf('absent'))), 'NodeNotFound');
    });
  });
});
