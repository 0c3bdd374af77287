import assert from 'node:assert/strict';
import { findCondition, isControlledBy, isInvalid, mergePatch, type Manager, type ObjectKey } from 'keelson';
import { ConfigMap, Deployment, Service, type DeploymentStatus } from 'keelson/kinds';
import { eventually, TestEnvironment } from 'keelson/testing';
import { Website } from '../src/api.js';
import { WebsiteReconciler } from '../src/reconciler.js';

describe('the website operator', () => {
  let env: TestEnvironment;
  let manager: Manager;
  let key: ObjectKey;
  let site: Website;

  before(async () => {
    env = await TestEnvironment.start({ crds: [Website] });
    manager = await env.run(new WebsiteReconciler());
  });

  after(() => env.stop());

  beforeEach(async () => {
    key = { namespace: await env.createNamespace(), name: 'hello' };
    site = await env.client.create(Website.make({ metadata: key, spec: { html: 'one', replicas: 2 } }));
    await env.settled();
  });

  async function change(spec: Partial<Website['spec']>): Promise<void> {
    await env.client.patch(site, mergePatch({ spec }));
    await env.settled();
  }

  /** Plays the Deployment controller, which the local control plane does not have. */
  async function reportPods(counts: DeploymentStatus): Promise<void> {
    const server = await env.client.get(Deployment, key);
    const status = { observedGeneration: server.metadata.generation, ...counts };
    await env.client.status().update({ ...server, status });
    await env.settled();
  }

  async function condition(type: string): Promise<string> {
    const found = findCondition(await env.client.get(Website, key), type);
    return found ? `${found.status}: ${found.reason}` : 'absent';
  }

  describe('for a new Website', () => {
    it('makes a page, a server for it and a Service for the server', async () => {
      const page = await env.client.get(ConfigMap, key);
      const server = await env.client.get(Deployment, key);
      const service = await env.client.get(Service, key);

      assert.deepEqual(page.data, { 'index.html': 'one' });
      assert.equal(server.spec.replicas, 2);
      assert.equal(server.spec.template.spec?.volumes?.[0]?.configMap?.name, page.metadata.name);
      assert.deepEqual(service.spec.selector, server.spec.template.metadata?.labels);
      for (const dependent of [page, server, service]) assert.ok(isControlledBy(dependent, site));
    });

    it('reports what it did', async () => {
      const { status } = await env.client.get(Website, key);

      assert.equal(status?.observedGeneration, 1);
      assert.equal(status.url, `http://hello.${site.metadata.namespace}.svc`);
      assert.equal(await condition('Applied'), 'True: Applied');
      assert.equal(await condition('Ready'), 'False: RollingOut');
    });
  });

  describe('when the spec changes', () => {
    it('rolls out a new page', async () => {
      const before = await env.client.get(Deployment, key);
      await change({ html: 'two' });

      assert.deepEqual((await env.client.get(ConfigMap, key)).data, { 'index.html': 'two' });
      assert.notDeepEqual((await env.client.get(Deployment, key)).spec.template, before.spec.template);
    });

    it('scales without replacing pods', async () => {
      const before = await env.client.get(Deployment, key);
      await change({ replicas: 5 });

      assert.deepEqual((await env.client.get(Deployment, key)).spec, { ...before.spec, replicas: 5 });
    });

    it('reports the new generation, in the status and in each condition', async () => {
      await change({ replicas: 5 });
      const { status } = await env.client.get(Website, key);

      assert.equal(status?.observedGeneration, 2);
      assert.deepEqual(
        status.conditions?.map((each) => each.observedGeneration),
        [2, 2],
      );
    });

    it('leaves bad values to the API server, which refuses them', async () => {
      await assert.rejects(change({ replicas: -1 }), isInvalid);
    });
  });

  describe('when someone else interferes', () => {
    for (const kind of [ConfigMap, Deployment, Service]) {
      it(`brings back a deleted ${kind.kind}`, async () => {
        const deleted = await env.client.get<ConfigMap | Deployment | Service>(kind, key);
        await env.client.delete(deleted);
        await env.settled();

        const replacement = await env.client.get<typeof deleted>(kind, key);
        assert.notEqual(replacement.metadata.uid, deleted.metadata.uid);
      });
    }

    it('undoes an edit to its own fields, and keeps the rest', async () => {
      const page = await env.client.get(ConfigMap, key);
      await env.client.update({ ...page, data: { 'index.html': 'defaced', 'robots.txt': 'theirs' } });
      await env.settled();

      const { data } = await env.client.get(ConfigMap, key);
      assert.deepEqual(data, { 'index.html': 'one', 'robots.txt': 'theirs' });
    });

    it('does not take over an object that has its name', async () => {
      const { level } = manager.log;
      manager.log.level = 'silent';
      key = { ...key, name: 'taken' };
      await env.client.create(ConfigMap.make({ metadata: key, data: { 'index.html': 'theirs' } }));
      const blocked = await env.client.create(Website.make({ metadata: key, spec: { html: 'ours' } }));
      try {
        await eventually(async () => assert.equal(await condition('Applied'), 'False: Applying'));
        assert.deepEqual((await env.client.get(ConfigMap, key)).data, { 'index.html': 'theirs' });
      } finally {
        // It is retried for as long as it exists, so no later test would settle.
        await env.client.delete(blocked);
        await env.settled();
        manager.log.level = level;
      }
    });
  });

  it('survives a crash after any write', async () => {
    // It would cover for the one that crashes.
    await manager.stop();
    try {
      await env.checkCrashSafety({
        rbac: true,
        log: env.log.child({}, { level: 'silent' }),
        components: () => [new WebsiteReconciler()],
        async scenario({ client, namespace, settled }) {
          const metadata = { namespace, name: 'hello' };
          const created = await client.apply(Website.make({ metadata, spec: { html: 'one' } }));
          await settled();
          await client.patch(created, mergePatch({ spec: { replicas: 2 } }));
        },
      });
    } finally {
      manager = await env.run(new WebsiteReconciler());
    }
  }).timeout(300_000);

  describe('readiness', () => {
    it('follows the pods up and down', async () => {
      await reportPods({ replicas: 2, updatedReplicas: 2, readyReplicas: 2 });
      assert.equal(await condition('Ready'), 'True: Serving');

      await reportPods({ replicas: 2, updatedReplicas: 2, readyReplicas: 1 });
      assert.equal(await condition('Ready'), 'False: ReplicasNotReady');
      assert.equal((await env.client.get(Website, key)).status?.readyReplicas, 1);
    });

    it('does not count the pods of an earlier page', async () => {
      await reportPods({ replicas: 2, updatedReplicas: 2, readyReplicas: 2 });
      await change({ html: 'two' });
      assert.equal(await condition('Ready'), 'False: RollingOut');

      await reportPods({ replicas: 3, updatedReplicas: 1, readyReplicas: 2 });
      assert.equal(await condition('Ready'), 'False: RollingOut');

      await reportPods({ replicas: 2, updatedReplicas: 2, readyReplicas: 2 });
      assert.equal(await condition('Ready'), 'True: Serving');
    });
  });
});
