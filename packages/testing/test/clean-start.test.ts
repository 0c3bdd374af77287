import assert from 'node:assert/strict';
import { Reconciler } from '@keelson/controller';
import { defineResource, toCrd, type KubeObject } from '@keelson/resource';
import { ConfigMap } from '@keelson/resource/kinds';
import { z } from 'zod';
import { installCrd } from '../src/crds.js';
import { shareEnvironment } from '../src/index.js';
import { defineThing, startOnUsersCluster, usersCluster } from './support/fixtures.js';

const Crate = defineThing('Crate');
const Yard = defineResource({
  group: 'testing.example.com',
  version: 'v1',
  kind: 'Yard',
  scope: 'Cluster',
  spec: z.object({}),
});

class Holder extends Reconciler {
  readonly kind = Crate;
  readonly seen: string[] = [];
  reconcile({ metadata }: KubeObject) {
    this.seen.push(metadata.name!);
  }
  override finalize({ metadata }: KubeObject) {
    this.seen.push(metadata.name!);
    return { requeueAfter: 60_000 };
  }
}

describe('the next test of a shared environment', () => {
  for (const backend of ['local', 'existing'] as const) {
    it(`meets none of the last one's objects, on the ${backend} backend`, async () => {
      const kubeconfig = backend === 'existing' ? (await usersCluster()).kubeconfig : undefined;
      const shared = shareEnvironment({ backend, kubeconfig, crds: [Crate, Yard] });
      const { hooks } = shared;
      await hooks.beforeAll();
      try {
        const { env } = shared;
        await env.client.apply(Yard.make({ metadata: { name: 'older' } }));
        await hooks.beforeEach();
        const { namespace } = shared;
        await env.run(new Holder());
        await env.client.apply(Crate.make({ metadata: { namespace, name: 'a' }, spec: { size: 1 } }));
        await env.client.apply(
          Crate.make({ metadata: { namespace: 'default', name: 'b' }, spec: { size: 1 } }),
        );
        for (const name of ['older', 'new']) await env.client.apply(Yard.make({ metadata: { name } }));
        await env.client.create(
          ConfigMap.make({ metadata: { namespace, name: 'a', finalizers: ['example.com/foreign'] } }),
        );
        await env.settled();
        await hooks.afterEach();

        await hooks.beforeEach();
        const next = new Holder();
        await env.run(next);
        await env.settled();
        assert.deepEqual(
          [next.seen, (await env.client.list(Yard)).map(({ metadata }) => metadata.name)],
          [[], ['older']],
        );
        // In a user's cluster, another controller may still have work to do for its finalizer.
        assert.equal(
          (await env.client.list(ConfigMap, { namespace })).length,
          backend === 'existing' ? 1 : 0,
        );
      } finally {
        await hooks.afterAll();
      }
    });
  }
});

describe("someone else's CRD", () => {
  it('says that the server is slow, and not that its names are wrong', async () => {
    const { client } = await startOnUsersCluster();
    await assert.rejects(
      installCrd(client, toCrd(defineThing('Slow')), -1),
      /has not established .* overloaded/,
    );
  });

  it('says what to do about a conversion webhook that nobody serves', async () => {
    const crd = toCrd(defineThing('Foreign'));
    const clientConfig = { service: { namespace: 'default', name: 'absent' } };
    crd.spec.versions.push({ ...crd.spec.versions[0]!, name: 'v2', storage: false });
    crd.spec.conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig },
    };
    const { client } = await startOnUsersCluster({ crds: [crd] });
    const object = {
      apiVersion: 'testing.example.com/v2',
      kind: 'Foreign',
      metadata: { name: 'a' },
      spec: { size: 1 },
    };
    await assert.rejects(
      client.create(object),
      /cannot reach the webhook that converts .* use only the storage version/,
    );
    await client.delete(crd);
  });
});
