import assert from 'node:assert/strict';
import { index } from '@keelson/resource';
import { Pod } from '@keelson/resource/kinds';
import { admin, createNamespace, namespace, relay } from '../../../test/support/cluster.js';
import { cacheOf } from './support/open-cache.js';

const byImage = index(Pod, ({ spec }) => spec.containers.map(({ image }) => image));

/** Evicts one Pod in each of these namespaces, while the watch is held. Returns a read of them all. */
async function evictIn(namespaces: string[]) {
  const spec = { containers: [{ name: 'app', image: namespace }] };
  const pods = await Promise.all(
    namespaces.map((each) =>
      admin.create(Pod.make({ metadata: { namespace: each, generateName: 'p-' }, spec })),
    ),
  );
  const { client, kindCache } = await cacheOf(Pod, { namespaces: undefined });
  kindCache.addIndex(byImage);
  relay.holdWatches();
  for (const pod of pods) await client.subResource('eviction').create(pod);
  relay.clear();
  return () => client.list(Pod, { index: byImage.equals(namespace) });
}

const requests = () =>
  relay.requests.map(
    ({ namespace: where, query }) => `${where} ${query.has('fieldSelector') ? 'one' : 'all'}`,
  );

describe('keys that may be stale', () => {
  it('are fetched by name, once for all readers', async () => {
    const namespaces = await Promise.all(Array.from({ length: 9 }, () => createNamespace()));
    const read = await evictIn(namespaces);
    assert.deepEqual((await Promise.all(Array.from({ length: 10 }, read))).flat(), []);
    assert.deepEqual(await read(), []);
    assert.deepEqual(requests().sort(), namespaces.map((each) => `${each} one`).sort());
  });

  it('are fetched by one list of their namespace when they are most of it', async () => {
    const read = await evictIn(Array<string>(20).fill(namespace));
    assert.deepEqual((await Promise.all([read(), read()])).flat(), []);
    assert.deepEqual(requests(), [`${namespace} all`]);
  });
});
