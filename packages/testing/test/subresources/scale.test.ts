import assert from 'node:assert/strict';
import { isConflict, jsonPatch, mergeFrom, mergePatch, retryOnConflict } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import { Deployment } from '@keelson/resource/kinds';
import { client, namespace, useEnvironment } from './support/environment.js';
import { Herd } from './support/kinds.js';
import { idlePodSpec, labels } from './support/objects.js';

type Scalable = StoredObject & { spec?: { replicas?: number } };

const scale = () => client.subResource('scale');
const replicasOf = async (parent: Scalable) =>
  (await client.get<Scalable>(parent, parent.metadata)).spec?.replicas;

function createDeployment(): Promise<Deployment> {
  const template = { metadata: { labels }, spec: idlePodSpec() };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  return client.create(Deployment.make({ metadata: { namespace, name: 'a' }, spec }));
}

const parents: Record<string, () => Promise<Scalable>> = {
  'a Deployment': createDeployment,
  'a custom resource': () => client.apply(Herd.make({ metadata: { namespace, name: 'a' }, spec: {} })),
};

const ways: Record<string, (parent: Scalable, replicas: number) => Promise<unknown>> = {
  // A live Deployment controller writes status, and with it a new version.
  'an update of what was read': (parent, replicas) =>
    retryOnConflict(async () =>
      scale().update(parent, { body: { ...(await scale().get(parent)), spec: { replicas } } }),
    ),
  'an update of spec alone': (parent, replicas) => scale().update(parent, { body: { spec: { replicas } } }),
  mergePatch: (parent, replicas) => scale().patch(parent, mergePatch({ spec: { replicas } })),
  jsonPatch: (parent, value) =>
    scale().patch(parent, jsonPatch([{ op: 'add', path: '/spec/replicas', value }])),
  mergeFrom: async (parent, replicas) => {
    const before = await scale().get(parent);
    return scale().patch(parent, mergeFrom(before), { body: { ...before, spec: { replicas } } });
  },
};

describe('subresources: scale', () => {
  useEnvironment();

  for (const [kind, create] of Object.entries(parents)) {
    describe(`of ${kind}`, () => {
      for (const [way, resize] of Object.entries(ways)) {
        it(`goes to and from zero by ${way}`, async () => {
          const parent = await create();
          await resize(parent, 0);
          assert.equal(await replicasOf(parent), 0);
          assert.deepEqual((await scale().get(parent)).spec, {});
          await resize(parent, 2);
          assert.equal(await replicasOf(parent), 2);
        });
      }

      it('is an autoscaling/v1 Scale, and a stale one conflicts', async () => {
        const parent = await create();
        const body = await scale().get(parent);
        assert.deepEqual(
          [body.apiVersion, body.kind, body.spec],
          ['autoscaling/v1', 'Scale', { replicas: 1 }],
        );
        await scale().patch(parent, mergePatch({ spec: { replicas: 0 } }));
        await assert.rejects(scale().update(parent, { body }), isConflict);
      });

      it('stays on a dry run', async () => {
        const parent = await create();
        const answer = await scale().update(parent, { body: { spec: { replicas: 5 } }, dryRun: true });
        assert.equal(answer.spec.replicas, 5);
        assert.equal(await replicasOf(parent), 1);
      });
    });
  }

  it('of a Deployment is taken over by a forced apply', async () => {
    const deployment = await createDeployment();
    const options = { body: { spec: { replicas: 2 } }, fieldManager: 'autoscaler' };
    await assert.rejects(scale().apply(deployment, options), isConflict);
    await scale().apply(deployment, { ...options, force: true });
    assert.equal(await replicasOf(deployment), 2);
    await scale().apply(deployment, { ...options, body: { spec: { replicas: 0 } } });
    assert.equal(await replicasOf(deployment), 0);
  });
});
