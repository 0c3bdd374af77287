import assert from 'node:assert/strict';
import { findCondition, type Draft } from 'keelson';
import { Namespace, Secret } from 'keelson/kinds';
import { eventually, shareEnvironment } from 'keelson/testing';
import { Bucket } from '../src/api.js';
import { createManager } from '../src/operator.js';
import { BucketReconciler, credentialsNamespace } from '../src/reconciler.js';
import { LoopbackCloud } from './loopback-cloud.js';

describe('the bucket operator', () => {
  const shared = shareEnvironment({ crds: [Bucket] });
  const cloud = new LoopbackCloud();

  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);

  function putAccount(token: string, namespaces = '') {
    const annotations = { 'storage.example.com/namespaces': namespaces };
    const metadata = { namespace: credentialsNamespace, name: 'default', annotations };
    return shared.env.client.apply(Secret.make({ metadata, stringData: { token } }));
  }

  before(async () => {
    await cloud.start();
    await shared.env.client.create(Namespace.make({ metadata: { name: credentialsNamespace } }));
  });
  beforeEach(async () => {
    cloud.reset();
    await putAccount(cloud.token);
  });
  after(() => cloud.stop());

  const draft = (spec: Draft<Bucket>['spec'] = {}, namespace = shared.namespace) =>
    Bucket.make({ metadata: { namespace, name: 'a' }, spec });
  const getBucket = () => shared.env.client.get(Bucket, { namespace: shared.namespace, name: 'a' });
  const getReason = async () => findCondition(await getBucket(), 'Ready')?.reason;

  async function apply(spec?: Draft<Bucket>['spec']): Promise<Bucket> {
    await shared.env.client.apply(draft(spec));
    await shared.env.settled();
    return getBucket();
  }

  for (const isDeleted of [false, true]) {
    it(`leaks no bucket at any crash, ${isDeleted ? 'up to its deletion' : 'while it exists'}`, async () => {
      await shared.env.checkCrashSafety({
        rbac: true,
        components: () => [new BucketReconciler(cloud.url)],
        externalState: () => cloud.buckets,
        async scenario({ client, namespace, settled }) {
          cloud.reset();
          const bucket = await client.apply(draft({}, namespace));
          await settled();
          await (isDeleted ? client.delete(bucket) : client.apply(draft({ versioning: true }, namespace)));
        },
      });
      assert.equal(cloud.buckets.length, isDeleted ? 0 : 1);
    }).timeout(300_000);
  }

  it('serves metrics of its own', async () => {
    const manager = createManager({ kubeconfig: shared.env.kubeconfig, log: shared.env.log }, cloud.url);
    await manager.start();
    try {
      await shared.env.client.apply(draft());
      await eventually(async () => {
        const metrics = await manager.registry.metrics();
        assert.match(metrics, /bucket_changes_total{action="create"} 1/);
        assert.match(metrics, /bucket_api_write_seconds_count{method="PATCH"} [1-9]/);
      });
      await shared.env.client.delete(draft());
      await eventually(() => cloud.buckets.length === 0);
    } finally {
      await manager.stop();
    }
  });

  describe('while it runs in one namespace', () => {
    beforeEach(() =>
      shared.env.run(new BucketReconciler(cloud.url), {
        rbac: true,
        cache: { namespaces: [shared.namespace] },
      }),
    );

    it('creates one bucket, although the answer is lost, and follows the spec', async () => {
      cloud.lostCreates = 1;
      await apply();
      const { status, metadata } = await apply({ quota: '1Ki', versioning: true });
      assert.deepEqual(cloud.buckets, [
        { id: status!.id, tag: metadata.uid, quotaBytes: 1024, versioning: true },
      ]);
      await shared.env.checkIdempotence();
    });

    it('waits as long as the cloud asks', async () => {
      cloud.throttled = 1;
      await apply();
      assert.ok(cloud.times[1]! - cloud.times[0]! >= 990);
      assert.equal(await getReason(), 'InSync');
    });

    it('repairs drift, and removes a bucket from a create that landed late', async () => {
      const { status } = await apply({ interval: '1s' });
      cloud.buckets[0]!.versioning = true;
      cloud.buckets.unshift({ ...cloud.buckets[0]!, id: 'late' });
      await eventually(() =>
        assert.deepEqual(
          cloud.buckets.map(({ id, versioning }) => [id, versioning]),
          [[status!.id, false]],
        ),
      );
    });

    it('waits for credentials that are meant for its namespace, and follows their rotation', async () => {
      await putAccount('second', 'team=other');
      await apply();
      assert.deepEqual([await getReason(), cloud.buckets], ['NoCredentials', []]);
      cloud.token = 'second';
      await putAccount('second', `kubernetes.io/metadata.name=${shared.namespace}`);
      await eventually(async () => (await getReason()) === 'InSync');
    });

    it('refuses a quota that is no size, and can be deleted without an account as its error says', async () => {
      await apply({ account: 'typo', quota: '-1Gi' });
      assert.equal(await getReason(), 'InvalidQuota');
      await shared.env.client.delete(await apply({ account: 'typo' }));
      await shared.env.settled();
      assert.match((await shared.env.eventsOf(await getBucket())).at(-1)!.note!, /deletionPolicy to Retain/);
      await shared.env.client.apply(draft({ account: 'typo', deletionPolicy: 'Retain' }));
      await eventually(() => assert.rejects(getBucket(), /not found/));
    });

    for (const [deletionPolicy, left] of [
      ['Delete', 0],
      ['Retain', 1],
    ] as const) {
      it(`leaves ${left} buckets under the policy ${deletionPolicy}`, async () => {
        await shared.env.client.delete(await apply({ deletionPolicy }));
        await shared.env.settled();
        await assert.rejects(getBucket(), /not found/);
        assert.equal(cloud.buckets.length, left);
      });
    }
  });
});
