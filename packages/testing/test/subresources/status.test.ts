import assert from 'node:assert/strict';
import {
  isFieldManagerConflict,
  isForbidden,
  isNotFound,
  jsonPatch,
  jsonPointer,
  mergeFrom,
  mergePatch,
  strategicMergeFrom,
  strategicMergePatch,
  SubResourceNotFoundError,
} from '@keelson/client';
import { defineResource, toCrd, withCondition } from '@keelson/resource';
import { Node, Pod, Role, RoleBinding } from '@keelson/resource/kinds';
import { z } from 'zod';
import { eventually } from '../../src/index.js';
import {
  account,
  afterTest,
  client,
  connectAsAccount,
  env,
  namespace,
  useEnvironment,
} from './support/environment.js';
import { Report } from './support/kinds.js';
import { createNode, createReadyPod } from './support/objects.js';

// An apply, as the server holds back a POST to a new CRD for two seconds.
const createReport = () =>
  client.apply(Report.make({ metadata: { namespace, name: 'a' }, spec: { title: 'A' } }));

describe('subresources: status', () => {
  useEnvironment();

  it('answers 404 on a CRD without it, and works once it is enabled', async () => {
    const Note = defineResource({
      group: `${namespace}.example.com`,
      version: 'v1',
      kind: 'Note',
      status: z.object({ step: z.int().optional() }),
    });
    const crd = toCrd(Note);
    for (const version of crd.spec.versions) delete version.subresources;
    await env.installCrds([crd]);
    afterTest(() => client.delete(crd));
    const note = await client.apply(Note.make({ metadata: { namespace, name: 'a' } }));
    const calls = [
      () => client.status().get(note),
      () => client.status().update({ ...note, status: { step: 1 } }),
      () => client.status().patch(note, mergePatch({ status: { step: 2 } })),
      () => client.status().apply({ ...note, status: { step: 3 } }, { force: true }),
    ];

    for (const call of calls) {
      await assert.rejects(call, (error) => {
        assert.ok(error instanceof SubResourceNotFoundError);
        assert.equal(error.code, 404);
        assert.equal(isNotFound(error), false);
        assert.match(error.message, /notes\.test-\w+\.example\.com.*subresources: \{status: \{\}\}/);
        return true;
      });
    }

    await env.installCrds([Note]);
    await eventually(() => client.status().get(note));
    const steps = [];
    for (const call of calls) steps.push((await call()).status?.step);
    assert.deepEqual(steps, [undefined, 1, 2, 3]);
  });

  describe('an extended resource of a Node', () => {
    const dongle = 'example.com/dongle';
    const capacityOf = async (node: Node) => (await client.get(Node, node.metadata)).status?.capacity;

    it('is added and removed by JSON patch', async () => {
      const node = await createNode();
      const path = jsonPointer('status', 'capacity', dongle);
      await client.status().patch(node, jsonPatch([{ op: 'add', path, value: '4' }]));
      assert.deepEqual(await capacityOf(node), { cpu: '1', [dongle]: '4' });
      await client.status().patch(node, jsonPatch([{ op: 'remove', path }]));
      assert.deepEqual(await capacityOf(node), { cpu: '1' });
    });

    it('is added and removed by a diff', async () => {
      const before = await createNode();
      const after = { ...before, status: { ...before.status, capacity: { cpu: '1', [dongle]: '4' } } };
      await client.status().patch(after, mergeFrom(before));
      assert.deepEqual(await capacityOf(before), { cpu: '1', [dongle]: '4' });
      await client.status().patch(before, mergeFrom(after));
      assert.deepEqual(await capacityOf(before), { cpu: '1' });
    });
  });

  describe('a custom condition of a Pod leaves Ready alone', () => {
    const warm = { type: 'example.com/Warm', status: 'True' };
    const ways: Record<string, (pod: Pod) => Promise<Pod>> = {
      apply: (pod) =>
        client.status().apply({ ...pod, status: { conditions: [warm] } }, { fieldManager: 'warmer' }),
      strategicMergePatch: (pod) =>
        client.status().patch(pod, strategicMergePatch({ status: { conditions: [warm] } })),
      strategicMergeFrom: (pod) => {
        const conditions = [...pod.status!.conditions!, warm];
        return client
          .status()
          .patch({ ...pod, status: { ...pod.status, conditions } }, strategicMergeFrom(pod));
      },
    };
    for (const [name, write] of Object.entries(ways)) {
      it(`with ${name}`, async () => {
        const stale = await createReadyPod();
        const conditions = [{ type: 'Ready', status: 'False' }];
        await client.status().patch(stale, mergePatch({ status: { conditions } }));
        await write(stale);

        const stored = (await client.get(Pod, stale.metadata)).status!.conditions!;
        assert.deepEqual(Object.fromEntries(stored.map(({ type, status }) => [type, status])), {
          Ready: 'False',
          [warm.type]: 'True',
        });
      });
    }
  });

  it('is shared by two field managers', async () => {
    const report = await createReport();
    const condition = (type: string) => withCondition([], { type, status: 'True', reason: 'Done' });
    const apply = (fieldManager: string, status: Report['status'], force?: boolean) =>
      client.status().apply({ ...report, status }, { fieldManager, force });
    const summary = ({ status }: Report) => [
      status?.pages,
      status?.editor,
      status?.conditions?.map(({ type }) => type),
    ];

    await apply('printer', { pages: 3, conditions: condition('Printed') });
    const both = await apply('desk', { editor: 'Ada', conditions: condition('Edited') });
    assert.deepEqual(summary(both), [3, 'Ada', ['Printed', 'Edited']]);
    assert.deepEqual(summary(await apply('printer', { pages: 4 })), [4, 'Ada', ['Edited']]);

    await assert.rejects(apply('desk', { pages: 9 }), isFieldManagerConflict);
    assert.deepEqual((await apply('desk', { pages: 9 }, true)).status, { pages: 9 });
  });

  it('can be written by an account that may not write spec', async () => {
    const report = await createReport();
    const metadata = { namespace, name: account.metadata.name };
    const rule = {
      apiGroups: ['subresources.example.com'],
      resources: ['reports/status'],
      verbs: ['get', 'update', 'patch'],
    };
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: metadata.name };
    await client.create(Role.make({ metadata, rules: [rule] }));
    await client.create(
      RoleBinding.make({ metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] }),
    );
    const limited = await connectAsAccount();

    const read = await eventually(() => limited.status().get(report));
    await limited.status().update({ ...read, status: { pages: 1 } });
    await limited.status().apply({ ...read, status: { editor: 'Ada' } });
    const last = await limited.status().patch(read, mergePatch({ status: { pages: 2 } }));
    await assert.rejects(limited.patch(last, mergePatch({ spec: { title: 'B' } })), isForbidden);
    await assert.rejects(limited.update({ ...last, spec: { title: 'B' } }), isForbidden);
    await assert.rejects(
      limited.status().get({ ...report, metadata: { namespace, name: 'absent' } }),
      isNotFound,
    );

    const { spec, status } = await client.get(Report, report.metadata);
    assert.deepEqual({ spec, status }, { spec: { title: 'A' }, status: { pages: 2, editor: 'Ada' } });
  });
});
