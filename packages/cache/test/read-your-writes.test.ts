import assert from 'node:assert/strict';
import { isConflict, isInvalid, mergePatch } from '@keelson/client';
import { index, toCrd } from '@keelson/resource';
import {
  ConfigMap,
  Deployment,
  Pod,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
} from '@keelson/resource/kinds';
import {
  admin,
  afterTest,
  configMap,
  install,
  namespace,
  plane,
  putThing,
  relay,
} from '../../../test/support/cluster.js';
import { newKind, Thing } from '../../../test/support/kinds.js';
import { until } from '../../../test/support/until.js';
import { cacheOf, namesOf } from './support/open-cache.js';

const byValue = index(ConfigMap, ({ data }) => [data?.value]);
const podSpec = { containers: [{ name: 'app', image: 'app' }] };
const reads = () => relay.count({ verb: ['get', 'list'] });

/** A cache whose watch delivers nothing until `catchUp`. */
async function behind(...given: Parameters<typeof cacheOf>) {
  const opened = await cacheOf(...given);
  const held = relay.holdWatches();
  relay.clear();
  return { ...opened, catchUp: () => (held.remove(), opened.caughtUp()) };
}

describe('while the watch is behind, the cache shows', () => {
  it('a create, update, patch, apply and delete, in get, list and indexes, with no request', async () => {
    const { client, kindCache, catchUp, story } = await behind(ConfigMap);
    kindCache.addIndex(byValue);
    const shows = async (value: string | undefined) => {
      assert.equal((await client.find(ConfigMap, { name: 'a' }))?.data!.value, value);
      assert.deepEqual(
        (await client.list(ConfigMap, { namespace })).map(({ data }) => data!.value),
        value ? [value] : [],
      );
      for (const other of ['1', '2', '3', '4']) {
        const found = await client.list(ConfigMap, { namespace, index: byValue.equals(other) });
        assert.equal(found.length, Number(other === value));
      }
    };
    const created = await client.create(configMap('a', '1'));
    created.data!.value = 'changed by the caller';
    await shows('1');
    await client.update(configMap('a', '2'));
    await shows('2');
    await client.patch(created, mergePatch({ data: { value: '3' } }));
    await shows('3');
    await client.apply(configMap('a', '4'), { force: true });
    await shows('4');
    await client.delete(created);
    await shows(undefined);
    assert.equal(reads(), 0);

    const seenByListeners: Promise<unknown>[] = [];
    kindCache.changes.subscribe(() => seenByListeners.push(kindCache.peek(created.metadata)));
    await catchUp();
    assert.deepEqual(story(), ['added a', 'updated a', 'updated a', 'updated a', 'deleted a']);
    assert.deepEqual(await Promise.all(seenByListeners), Array(5).fill(undefined), 'it never came back');
  });

  it('a status write', async () => {
    const thing = await putThing('a');
    const { client } = await behind(Thing);
    await client.status().apply({ ...thing, status: { seen: 7 } });
    assert.equal((await client.get(Thing, thing.metadata)).status?.seen, 7);
    assert.equal(reads(), 0);
  });

  it('the parent after a write to its scale, never the Scale', async () => {
    const labels = { app: 'a' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec } };
    const deployment = await admin.create(Deployment.make({ metadata: { namespace, name: 'a' }, spec }));
    const { client } = await behind(Deployment);
    await client.subResource('scale').patch(deployment, mergePatch({ spec: { replicas: 5 } }));
    for (let read = 0; read < 2; read++) {
      const { kind, spec: stored } = await client.get(Deployment, deployment.metadata);
      assert.deepEqual([kind, stored.replicas, stored.selector], ['Deployment', 5, spec.selector]);
    }
    assert.equal(reads(), 1);
  });

  it('an eviction', async () => {
    const pod = await admin.create(Pod.make({ metadata: { namespace, name: 'a' }, spec: podSpec }));
    const { client } = await behind(Pod);
    await client.subResource('eviction').create(pod);
    assert.deepEqual(await client.list(Pod, { namespace }), []);
  });

  for (const count of [2, 20]) {
    it(`a deleteAllOf of ${count} objects, one of which a finalizer holds`, async () => {
      await admin.create({
        ...configMap('held'),
        metadata: { namespace, name: 'held', finalizers: ['example.com/hold'] },
      });
      for (let n = 1; n < count; n++) await admin.create(configMap(`plain-${n}`));
      const { client } = await behind(ConfigMap);
      await client.deleteAllOf(ConfigMap);
      const left = await client.list(ConfigMap, { namespace });
      assert.deepEqual(
        left.map(({ metadata }) => [metadata.name, Boolean(metadata.deletionTimestamp)]),
        [['held', true]],
      );
      await client.list(ConfigMap, { namespace });
      assert.equal(reads(), count === 2 ? 2 : 1);
    });
  }

  it('a delete that a finalizer holds, and then the removal of that finalizer', async () => {
    const thing = await admin.patch(
      await putThing('a'),
      mergePatch({ metadata: { finalizers: ['example.com/hold'] } }),
    );
    const { client } = await behind(Thing);
    await client.delete(thing);
    assert.ok((await client.get(Thing, thing.metadata)).metadata.deletionTimestamp);
    await client.patch(thing, mergePatch({ metadata: { finalizers: [] } }));
    assert.equal(await client.find(Thing, thing.metadata), undefined);
  });

  it('the successor of a deleted name, whoever made it', async () => {
    const first = await admin.create(configMap('a'));
    const { client, catchUp } = await behind(ConfigMap);
    await client.delete(first);
    const second = await client.create(configMap('a'));
    assert.equal((await client.get(ConfigMap, { name: 'a' })).metadata.uid, second.metadata.uid);
    await client.delete(second);
    const third = await admin.create(configMap('a'));
    await catchUp();
    assert.equal((await client.get(ConfigMap, { name: 'a' })).metadata.uid, third.metadata.uid);
  });

  it('a write whose answer was lost, even with generateName', async () => {
    const { client } = await behind(ConfigMap);
    relay.loseResponse({ verb: 'create' });
    await assert.rejects(client.create(configMap('named')), /may have been stored/);
    assert.ok(await client.find(ConfigMap, { name: 'named' }));
    await assert.rejects(client.create(ConfigMap.make({ metadata: { generateName: 'child-' } })));
    assert.equal((await client.list(ConfigMap, { namespace })).length, 2);
    await client.list(ConfigMap, { namespace });
    assert.equal(reads(), 2);
  });

  it('a nameless write whose answer was lost, to a get, and while an earlier one is looked up', async () => {
    const { client } = await behind(ConfigMap);
    relay.loseResponse({ verb: 'create' });
    const create = (generateName: string) =>
      assert.rejects(client.create(ConfigMap.make({ metadata: { generateName } })));
    await create('first-');
    const held = relay.holdResponse({ verb: 'list' }, { times: 1 });
    const listing = client.list(ConfigMap, { namespace });
    await until(() => held.hits === 1);
    await create('second-');
    held.remove();
    await listing;
    const [, second] = await admin.list(ConfigMap, { namespace });
    assert.ok(await client.find(ConfigMap, second!.metadata));
  });

  it('what a deleteAllOf removed before it was refused', async () => {
    for (const name of ['a', 'kept']) await admin.create(configMap(name));
    const metadata = { name: namespace };
    const resourceRules = [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] },
    ];
    const validations = [
      { expression: `oldObject.metadata.namespace != '${namespace}' || oldObject.metadata.name != 'kept'` },
    ];
    await admin.create(
      ValidatingAdmissionPolicy.make({
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      }),
    );
    await admin.create(
      ValidatingAdmissionPolicyBinding.make({
        metadata,
        spec: { policyName: namespace, validationActions: ['Deny'] },
      }),
    );
    await until(() => admin.delete(configMap('kept'), { dryRun: true }).then(() => false, isInvalid));

    const { client } = await behind(ConfigMap);
    await assert.rejects(client.deleteAllOf(ConfigMap, { namespace }), isInvalid);
    assert.deepEqual(namesOf(await admin.list(ConfigMap, { namespace })), ['kept']);
    assert.deepEqual(namesOf(await client.list(ConfigMap, { namespace })), ['kept']);
  });

  it('the version that a write conflicted with', async () => {
    const old = await admin.create(configMap('a'));
    const { client } = await behind(ConfigMap);
    await admin.update(configMap('a', '2'));
    await assert.rejects(client.update(old), isConflict);
    assert.equal((await client.get(ConfigMap, old.metadata)).data!.value, '2');
  });

  it('the later of two writes, whichever is answered last', async () => {
    await admin.create(configMap('a'));
    const { client } = await behind(ConfigMap);
    const held = relay.holdResponse({ verb: 'update' }, { times: 1 });
    const earlier = client.update(configMap('a', 'earlier'));
    await until(() => held.hits === 1);
    await client.update(configMap('a', 'later'));
    held.remove();
    await earlier;
    assert.equal((await client.get(ConfigMap, { name: 'a' })).data!.value, 'later');
  });

  it('a write through another version of the kind', async () => {
    const V1 = newKind();
    const crd = toCrd(V1);
    crd.spec.versions.push({ ...crd.spec.versions[0]!, name: 'v2', storage: false });
    await install(V1, crd);
    const { client } = await behind(V1);
    await client.apply({
      apiVersion: V1.apiVersion.replace('v1', 'v2'),
      kind: 'Thing',
      metadata: { name: 'a' },
      spec: {},
    });
    assert.equal((await client.get(V1, { name: 'a' })).apiVersion, V1.apiVersion);
  });

  it('nothing of a dry run', async () => {
    const kept = await admin.create(configMap('kept'));
    const { client } = await behind(ConfigMap);
    await client.create(configMap('a'), { dryRun: true });
    await client.delete(kept, { dryRun: true });
    assert.deepEqual(namesOf(await client.list(ConfigMap, { namespace })), ['kept']);
  });
});

describe('what the cache knows ahead of the watch', () => {
  it('is let go when the watch has caught up, tombstones too', async () => {
    const { client, kindCache, caughtUp } = await cacheOf(ConfigMap, { stallTimeout: 1500 });
    const { store } = kindCache.informers[0]!;
    const overrides = () => store.overrideCount;
    // One more than the cache leaves alone.
    const names = Array.from({ length: 101 }, (_, n) => `n${n}`);
    for (const name of names) await client.create(configMap(name));
    await caughtUp();
    assert.equal(overrides(), 0);

    // Each deletion is seen by the watch before it is confirmed, so no event will clear its tombstone.
    for (const name of names) {
      const held = relay.holdResponse({ verb: 'delete' });
      const deleting = client.delete(configMap(name));
      await until(() => !store.watched.has(`${namespace}/${name}`));
      held.remove();
      await deleting;
    }
    assert.equal(overrides(), names.length);
    for (let writes = 0; overrides() > 0; writes++) await admin.apply(configMap('other', String(writes)));
  });
});

describe('a write that was never sent', () => {
  it('leaves cached reads working while the server refuses connections', async () => {
    const stored = await admin.create(configMap('a'));
    const route = await plane.startRelay();
    afterTest(() => route.close());
    const { client, kindCache } = await cacheOf(ConfigMap, { kubeconfig: route.kubeconfig });
    await route.close();
    // By the time a new connection has been refused, the idle ones have closed too.
    await until(() => {
      const state = kindCache.state.value;
      return 'error' in state && state.error.message.includes('ECONNREFUSED');
    });

    const nameless = ConfigMap.make({ metadata: { namespace, generateName: 'child-' } });
    await assert.rejects(client.update(stored), { code: 'ECONNREFUSED' });
    await assert.rejects(client.create(nameless), { code: 'ECONNREFUSED' });
    await assert.rejects(client.deleteAllOf(ConfigMap, { namespace }), { code: 'ECONNREFUSED' });
    assert.deepEqual(namesOf(await client.list(ConfigMap, { namespace })), ['a']);
    assert.equal((await client.get(ConfigMap, stored.metadata)).metadata.uid, stored.metadata.uid);
  });

  it('costs no read when its signal had aborted', async () => {
    const stored = await admin.create(configMap('a'));
    const { client } = await behind(ConfigMap);
    const signal = AbortSignal.abort(new Error('too late'));
    await assert.rejects(client.update(stored, { signal }), /too late/);
    await client.get(ConfigMap, stored.metadata);
    assert.equal(relay.count(), 0);
  });
});
