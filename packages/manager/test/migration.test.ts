import assert from 'node:assert/strict';
import { connect, jsonPatch, mergePatch, type RequestMiddleware } from '@keelson/client';
import { defineResource, defineVersions, toCrd, withOwner } from '@keelson/resource';
import { ConfigMap, CustomResourceDefinition } from '@keelson/resource/kinds';
import { z } from 'zod';
import {
  admin,
  afterTest,
  configMap,
  install,
  kubeconfig,
  log,
  namespace,
  relay,
} from '../../../test/support/cluster.js';
import { migrateStorageVersion } from '../src/index.js';

/** Objects that were stored as v1, in a CRD that now stores v2. */
async function prepare(count: number) {
  const common = {
    group: `${namespace}.example.com`,
    kind: 'Box',
    spec: z.object({ a: z.int(), b: z.int().optional() }),
  };
  const [v1, v2] = [
    defineResource({ ...common, version: 'v1' }),
    defineResource({ ...common, version: 'v2' }),
  ];
  await install(v1);
  const names = Array.from({ length: count }, (_, n) => `box-${String(n).padStart(4, '0')}`);
  const boxes = await Promise.all(
    names.map((name) => admin.apply(v1.make({ metadata: { namespace, name }, spec: { a: 1, b: 1 } }))),
  );
  const { metadata } = await admin.apply(
    toCrd(defineVersions({ hub: v2, spokes: [v1], storage: 'v2', convert: { v1: 'same' } })),
  );
  await install(v2, await admin.get(CustomResourceDefinition, metadata));
  const migrate = async (middleware: RequestMiddleware[] = [], signal?: AbortSignal) => {
    const client = await connect({ kubeconfig, log, middleware });
    afterTest(() => client.close());
    return migrateStorageVersion(client, metadata.name, { dependents: [ConfigMap], signal });
  };
  const readStored = async () => (await admin.get(CustomResourceDefinition, metadata)).status!.storedVersions;
  const readManaged = async () => [
    ...new Set(
      (await admin.list(v2)).flatMap((box) => box.metadata.managedFields!.map((each) => each.apiVersion)),
    ),
  ];
  return { v1, v2, boxes, metadata, migrate, readStored, readManaged };
}

describe('migrateStorageVersion', () => {
  it('goes on after a crash and after its list has expired, and writes no object twice', async () => {
    const { v2, migrate, readStored, readManaged } = await prepare(520);
    const crash = new AbortController();
    let patches = 0;
    const dying: RequestMiddleware = (request, next) => {
      if (request.method === 'PATCH' && ++patches === 100) crash.abort(new Error('crashed'));
      return next();
    };
    await assert.rejects(migrate([dying], crash.signal), /crashed/);
    assert.deepEqual(await readStored(), ['v1', 'v2']);
    const done = (await admin.list(v2)).filter(
      ({ metadata }) => metadata.managedFields![0]!.apiVersion === v2.apiVersion,
    );
    assert.ok(done.length > 50);

    relay.fail(({ query }) => query.has('continue'), { code: 410, reason: 'Expired', times: 1 });
    await migrate();
    assert.equal(relay.matching(({ query }) => query.has('continue')).length, 2);
    assert.deepEqual([await readStored(), await readManaged()], [['v2'], [v2.apiVersion]]);
    const versions = new Set((await admin.list(v2)).map(({ metadata }) => metadata.resourceVersion));
    assert.ok(done.every(({ metadata }) => versions.has(metadata.resourceVersion)));
  });

  it('loses no concurrent edit, and leaves each field to its manager', async () => {
    const { v2, boxes, migrate, readManaged } = await prepare(3);
    const [edited, deleted, owner] = boxes;
    await admin.apply(withOwner(configMap('a'), owner!));
    let isFirst = true;
    const racing: RequestMiddleware = async (request, next) => {
      if (request.method === 'PATCH' && request.path.includes(edited!.metadata.name) && isFirst) {
        isFirst = false;
        await admin.patch(edited!, mergePatch({ spec: { a: 2 } }), { fieldManager: 'editor' });
        await admin.patch(await admin.get(v2, edited!.metadata), mergePatch({ spec: { b: 2 } }), {
          fieldManager: 'editor',
        });
      }
      if (request.method === 'PATCH' && request.path.includes(deleted!.metadata.name))
        await admin.delete(deleted!);
      return next();
    };
    assert.deepEqual(await migrate([racing]), { storageVersion: 'v2', objects: 2, dependents: 1 });
    const { spec, metadata } = await admin.get(v2, edited!.metadata);
    assert.deepEqual([spec, await readManaged()], [{ a: 2, b: 2 }, [v2.apiVersion]]);
    assert.deepEqual(metadata.managedFields!.find(({ manager }) => manager === 'editor')!.fieldsV1, {
      'f:spec': { 'f:a': {}, 'f:b': {} },
    });

    const again = await admin.apply(
      v2.make({ metadata: { namespace, name: owner!.metadata.name }, spec: { a: 1 } }),
    );
    assert.deepEqual(again.spec, { a: 1 });
    assert.equal(
      (await admin.get(ConfigMap, { namespace, name: 'a' })).metadata.ownerReferences![0]!.apiVersion,
      v2.apiVersion,
    );
    assert.equal((await admin.apply(configMap('a'))).metadata.ownerReferences, undefined);
  });

  it('refuses where the storage version would drop a field', async () => {
    const { v1, metadata, migrate } = await prepare(1);
    const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/b';
    await admin.patch(
      await admin.get(CustomResourceDefinition, metadata),
      jsonPatch([{ op: 'remove', path }]),
    );
    await assert.rejects(migrate(), /would erase data \(v1 → v2 spec.b\)/);
    assert.equal(relay.count({ verb: 'patch', resource: v1.plural }), 0);
  });

  it('keeps storedVersions if an object is refused, or if the CRD changes meanwhile', async () => {
    const { metadata, migrate, readStored } = await prepare(3);
    const fault = relay.fail({ verb: 'patch', name: 'box-0001' }, { code: 403 });
    await assert.rejects(migrate(), /1 of kind Box could not be written.*\n {2}Box .*box-0001: /);
    fault.remove();
    const changing: RequestMiddleware = async (request, next) => {
      if (request.method === 'PATCH')
        await admin.patch(
          await admin.get(CustomResourceDefinition, metadata),
          mergePatch({ spec: { names: { categories: ['new'] } } }),
        );
      return next();
    };
    await assert.rejects(migrate([changing]), /changed during the migration/);
    assert.deepEqual(await readStored(), ['v1', 'v2']);
  });
});
