import assert from 'node:assert/strict';
import { defineResource, findCondition, mergePatch, type Draft, type KubeObject } from 'keelson';
import { ConfigMap, Deployment, StatefulSet } from 'keelson/kinds';
import { shareEnvironment } from 'keelson/testing';
import * as z from 'zod';
import { ScheduledScaler } from '../src/api.js';
import { ScheduledScalerReconciler } from '../src/reconciler.js';

/** Keeps its count in a field of another name. */
const Pool = defineResource({
  group: 'test.example.com',
  version: 'v1',
  kind: 'Pool',
  spec: z.object({ size: z.int().default(1) }),
  status: z.object({ size: z.int().optional() }),
  scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' },
});

const hour = 3_600_000;
const midnight = Date.UTC(2100, 0, 1);
const steps = [
  { cron: '0 8 * * *', replicas: 5 },
  { cron: '0 18 * * *', replicas: 0 },
];

function deploymentIn(namespace: string): Draft<Deployment> {
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'nginx' }] } };
  return Deployment.make({
    metadata: { namespace, name: 'web' },
    spec: { selector: { matchLabels: labels }, template },
  });
}

function scalerOf(
  { apiVersion, kind, metadata: { namespace } }: KubeObject,
  spec: Partial<Draft<ScheduledScaler>['spec']> = {},
): Draft<ScheduledScaler> {
  return ScheduledScaler.make({
    metadata: { namespace, name: 'office-hours' },
    spec: { target: { apiVersion, kind, name: 'web' }, steps, ...spec },
  });
}

describe('the scheduled-scaler operator', () => {
  const shared = shareEnvironment({ crds: [ScheduledScaler, Pool] });
  const reconciler = () => new ScheduledScalerReconciler([Deployment, Pool, ConfigMap]);

  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);

  const setClock = (hours: number) => shared.env.clock.set(midnight + hours * hour);

  it('survives a crash after any write', async () => {
    await shared.env.checkCrashSafety({
      rbac: true,
      components: () => [reconciler()],
      async scenario({ client, namespace }) {
        setClock(9);
        await client.apply(scalerOf(await client.create(deploymentIn(namespace))));
        await shared.env.clock.advance(10 * hour);
      },
    });
  }).timeout(300_000);

  describe('while it runs', () => {
    let web: Deployment;
    let stop: () => Promise<void>;

    before(async () => {
      const manager = await shared.env.run(reconciler(), { rbac: true });
      stop = () => manager.stop();
    });
    after(() => stop());

    beforeEach(async () => {
      setClock(9);
      web = await shared.env.client.create(deploymentIn(shared.namespace));
    });

    async function apply(draft: Draft<ScheduledScaler>): Promise<ScheduledScaler> {
      await shared.env.client.apply(draft);
      await shared.env.settled();
      return shared.env.client.get(ScheduledScaler, { namespace: shared.namespace, name: 'office-hours' });
    }

    async function replicasAt(hours: number): Promise<number | undefined> {
      await shared.env.clock.advance(midnight + hours * hour - shared.env.clock.now() + 1000);
      return (await shared.env.client.get(Deployment, web.metadata)).spec.replicas;
    }

    it('takes the step that was due last, and reports it', async () => {
      const scaler = await apply(scalerOf(web));
      assert.deepEqual(
        [scaler.status?.replicas, scaler.status?.lastStepTime],
        [5, '2100-01-01T08:00:00.000Z'],
      );
      assert.equal(findCondition(scaler, 'Scaled')?.status, 'True');
      assert.deepEqual([await replicasAt(17), await replicasAt(18), await replicasAt(80)], [5, 0, 5]);
      await shared.env.checkIdempotence();
    });

    it('scales a custom resource the same way', async () => {
      const metadata = { namespace: shared.namespace, name: 'web' };
      await apply(scalerOf(await shared.env.client.apply(Pool.make({ metadata, spec: {} }))));
      assert.equal((await shared.env.client.get(Pool, metadata)).spec.size, 5);
    });

    it('leaves a change by hand alone until the next step', async () => {
      await apply(scalerOf(web));
      await shared.env.client.patch(web, mergePatch({ spec: { replicas: 9 } }));
      assert.deepEqual([await replicasAt(10), await replicasAt(18)], [9, 0]);
    });

    it('follows a new spec at once, in its time zone', async () => {
      await apply(scalerOf(web));
      await apply(scalerOf(web, { timeZone: 'Asia/Tokyo' }));
      assert.equal(await replicasAt(9), 0);
    });

    it('says why it cannot scale', async () => {
      const targeting = ({ apiVersion, kind }: { apiVersion: string; kind: string }) => ({
        target: { apiVersion, kind, name: 'absent' },
      });
      for (const [reason, spec] of [
        ['TargetNotFound', targeting(Deployment)],
        ['NotScalable', targeting(ConfigMap)],
        ['UnknownKind', targeting({ apiVersion: 'test.example.com/v1', kind: 'Lake' })],
        ['Forbidden', targeting(StatefulSet)],
        ['InvalidSchedule', { timeZone: 'Mars/Olympus' }],
        ['InvalidSchedule', { steps: [{ cron: '61 * * * *', replicas: 1 }] }],
      ] as [string, Parameters<typeof scalerOf>[1]][]) {
        assert.equal(findCondition(await apply(scalerOf(web, spec)), 'Scaled')?.reason, reason);
      }
    });
  });
});
