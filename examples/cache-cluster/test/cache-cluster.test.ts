import assert from 'node:assert/strict';
import { computeReadiness, defineResource, findCondition, mergePatch, toCrd, type Draft } from 'keelson';
import {
  Job,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  Secret,
  StatefulSet,
  StorageClass,
} from 'keelson/kinds';
import { eventually, shareEnvironment } from 'keelson/testing';
import * as z from 'zod';
import { needsControllerManager } from '../../../test/support/needs-controller-manager.js';
import { CacheCluster, pauseAnnotation } from '../src/api.js';
import { ServiceMonitor } from '../src/dependents.js';
import { CacheClusterReconciler } from '../src/reconciler.js';
import { CacheClusterValidator } from '../src/validator.js';

type Spec = NonNullable<Draft<CacheCluster>['spec']>;

describe('the cache-cluster operator', () => {
  const shared = shareEnvironment({ crds: [CacheCluster], workloads: true });

  before(needsControllerManager);
  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);

  before(async () => {
    const metadata = {
      name: 'standard',
      annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
    };
    await shared.env.client.create(
      StorageClass.make({ metadata, provisioner: 'example.com/disk', allowVolumeExpansion: true }),
    );
  });

  const key = () => ({ namespace: shared.namespace, name: 'a' });
  const getCluster = () => shared.env.client.get(CacheCluster, key());
  const getSet = () => shared.env.client.get(StatefulSet, key());
  const getContainer = async () => (await getSet()).spec.template.spec!.containers[0]!;
  const listPods = (labels = 'cache.example.com/cluster') =>
    shared.env.client.list(Pod, { namespace: shared.namespace, labels });
  const getState = async () => computeReadiness(await getCluster()).status;

  async function apply(spec: Spec, annotations = {}, name = 'a'): Promise<void> {
    await shared.env.client.apply(CacheCluster.make({ metadata: { ...key(), name, annotations }, spec }));
    await shared.env.settled();
  }

  it('survives a crash after any write', async () => {
    await shared.env.checkCrashSafety({
      rbac: true,
      skip: ['before', 'refused', 'lost'],
      components: () => [new CacheClusterReconciler()],
      mask: (object) => object.kind === 'Secret' && delete object.data,
      async scenario({ client, namespace }) {
        await client.apply(CacheCluster.make({ metadata: { namespace, name: 'a' } }));
      },
    });
  }).timeout(300_000);

  describe('while it runs', () => {
    beforeEach(() =>
      shared.env.run(new CacheClusterReconciler(), new CacheClusterValidator(), { rbac: true }),
    );

    it('makes a ready cluster, and then changes nothing', async () => {
      await apply({ replicas: 2 });
      const { status } = await getCluster();
      assert.deepEqual([await getState(), status!.replicas, status!.storage], ['Current', 2, '2Gi']);
      assert.equal((await shared.env.client.get(PodDisruptionBudget, key())).status!.disruptionsAllowed, 1);
      await shared.env.checkIdempotence();
    });

    it('takes a name that is too long for a Service', async () => {
      await apply({}, {}, `1.${'long'.repeat(40)}`);
      assert.equal((await listPods()).length, 1);
    });

    it('restarts the pods for a new config, and keeps the password', async () => {
      await apply({});
      const [[pod], secret] = [await listPods(), await shared.env.client.get(Secret, key())];
      await apply({ config: { maxmemory: '1gb' } });
      assert.notEqual((await listPods())[0]!.metadata.uid, pod!.metadata.uid);
      assert.deepEqual((await shared.env.client.get(Secret, key())).data, secret.data);
    });

    it('merges overrides into its pod template, but not into its selector', async () => {
      await apply({ podTemplate: { spec: { priorityClassName: 'system-cluster-critical' } } });
      const readinessProbe = { exec: { command: ['true'] } };
      await apply({
        podTemplate: {
          spec: { containers: [{ name: 'cache', readinessProbe, env: [{ name: 'TZ', value: 'UTC' }] }] },
        },
      });
      const container = await getContainer();
      assert.deepEqual(
        [container.image, container.env!.map(({ name }) => name), container.readinessProbe!.tcpSocket],
        ['valkey/valkey:8', ['REDISCLI_AUTH', 'TZ'], undefined],
      );
      await assert.rejects(
        apply({ podTemplate: { metadata: { labels: { 'cache.example.com/cluster': 'b' } } } }),
        /may not change/,
      );
    });

    it('grows its claims, later ones too, and refuses to shrink them', async () => {
      await apply({ storage: '1Gi' });
      await apply({ storage: '1.5Gi', replicas: 2 });
      const claims = await shared.env.client.list(PersistentVolumeClaim, { namespace: shared.namespace });
      assert.deepEqual(
        claims.map(({ status }) => status!.capacity!.storage),
        ['1536Mi', '1536Mi'],
      );
      await assert.rejects(apply({ storage: '1.6G', replicas: 2 }), /may not shrink below 1536Mi/);
    });

    it('reports a claim that cannot grow, goes on scaling, and lets that size be taken back', async () => {
      const allow = (allowVolumeExpansion: boolean) =>
        shared.env.client.patch(
          StorageClass.make({ metadata: { name: 'standard' }, provisioner: '' }),
          mergePatch({ allowVolumeExpansion }),
        );
      await allow(false);
      try {
        await apply({ storage: '1Gi' });
        await apply({ storage: '2Gi', replicas: 2 });
        assert.deepEqual([await getState(), (await getCluster()).status!.replicas], ['Failed', 2]);
        await apply({ storage: '1Gi', replicas: 2 });
        assert.equal(await getState(), 'Current');
      } finally {
        await allow(true);
      }
    });

    it('needs no Job to upgrade a cluster that has no ready pod', async () => {
      await apply({ replicas: 0, image: 'valkey:8' });
      await apply({ replicas: 1, image: 'valkey:9' });
      assert.deepEqual([(await getContainer()).image, await getState()], ['valkey:9', 'Current']);
    });

    it('scales down through its subresource, once the leaving pods have saved their data', async () => {
      const saved: string[] = [];
      let exitCode = 1;
      shared.env.nodes.onExec(({ pod, command }) => (saved.push(`${pod} ${command.at(-1)}`), { exitCode }));
      await apply({ replicas: 3 });
      await shared.env.client
        .subResource('scale')
        .patch(await getCluster(), mergePatch({ spec: { replicas: 1 } }));
      await eventually(() => saved.length > 1);
      assert.deepEqual([(await getSet()).spec.replicas, await getState()], [3, 'InProgress']);
      exitCode = 0;
      await shared.env.settled();
      assert.deepEqual([...new Set(saved)], ['a-1 save', 'a-2 save']);
      const { status } = await shared.env.client.subResource('scale').get(await getCluster());
      assert.deepEqual(status, { replicas: 1, selector: 'cache.example.com/cluster=a' });
    });

    it('upgrades only after its Job, and reads as Current only when the pods are as the spec says', async () => {
      const seen: CacheCluster[] = [];
      const watching = shared.env.client
        .watch(CacheCluster, key())
        .subscribe(({ object }) => seen.push(object));
      await apply({ image: 'valkey:8' });
      await apply({ image: 'valkey:9' });
      await shared.env.nodes.failPod((await listPods('job-name'))[0]!);
      await eventually(async () => (await getState()) === 'Failed');
      assert.equal((await getContainer()).image, 'valkey:8');

      await shared.env.client.deleteAllOf(Job, {
        namespace: shared.namespace,
        propagationPolicy: 'Background',
      });
      await shared.env.settled();
      await shared.env.nodes.completePod((await listPods('job-name'))[0]!);
      await eventually(() => computeReadiness(seen.at(-1)!).status === 'Current');
      watching.unsubscribe();
      assert.equal((await listPods())[0]!.spec.containers[0]!.image, 'valkey:9');
      const story = seen.map((each) => `${each.spec.image} ${computeReadiness(each).status}`);
      assert.deepEqual(
        story.filter((line, position) => line !== story[position - 1]),
        ['8 InProgress', '8 Current', '9 InProgress', '9 Failed', '9 InProgress', '9 Current'].map(
          (line) => `valkey:${line}`,
        ),
      );
      await shared.env.settled();
      assert.deepEqual(await shared.env.client.list(Job, { namespace: shared.namespace }), []);
    });

    it('changes nothing while it is paused', async () => {
      await apply({});
      await apply({ replicas: 2 }, { [pauseAnnotation]: 'true' });
      const paused = findCondition(await getCluster(), 'Paused');
      assert.deepEqual(
        [(await getSet()).spec.replicas, await getState(), paused?.status],
        [1, 'InProgress', 'True'],
      );
      await apply({ replicas: 2 });
      assert.deepEqual([(await getSet()).spec.replicas, await getState()], [2, 'Current']);
    });

    it('adds a ServiceMonitor once the cluster has that kind', async () => {
      await apply({});
      const names = { group: 'monitoring.coreos.com', version: 'v1', kind: 'ServiceMonitor' };
      const crd = toCrd(defineResource({ ...names, spec: z.looseObject({}) }));
      await shared.env.installCrds([crd]);
      await shared.env.settled();
      assert.ok(await shared.env.client.find(ServiceMonitor, key()));
      await shared.env.client.delete(crd);
      await eventually(async () => !(await shared.env.client.find(crd, { name: crd.metadata.name! })));
      await apply({ replicas: 2 });
      assert.equal(await getState(), 'Current');
    });
  });
});
