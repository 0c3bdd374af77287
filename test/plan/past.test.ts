import assert from 'node:assert/strict';
import { allow, jsonPatch, mergePatch, strategicMergePatch, withOwner } from 'keelson';
import { ConfigMap, Deployment, Job, Namespace } from 'keelson/kinds';
import { App, operator, page, server, usePlans, type Body } from './apps.js';

describe('a plan, on objects with a past', () => {
  const { shared, create, run, plan, show, foresee } = usePlans();

  it('shows an upgrade, and groups the objects for which it is the same', async () => {
    const release =
      (image: string, version: string): Body =>
      async ({ metadata: { name } }, { own, prune }) => {
        await own(server(name, { image: name === 'old' ? 'nginx:1.28' : image }));
        await own(page(`${name}-${name === 'old' ? 'v1' : version}`));
        await prune();
      };
    for (const name of ['blog', 'old', 'shop']) await create(name);
    await run(operator(release('nginx:1.28', 'v1')));
    const old = await shared.env.client.get(Deployment, { namespace: shared.namespace, name: 'old' });
    const ready = {
      observedGeneration: 1,
      replicas: 3,
      updatedReplicas: 3,
      readyReplicas: 3,
      availableReplicas: 3,
    };
    const conditions = [
      { type: 'Available', status: 'True' },
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ] as const;
    await shared.env.client.status().update({ ...old, status: { ...ready, conditions: [...conditions] } });
    assert.equal(
      await foresee(release('nginx:1.29', 'v2')),
      `default/blog (App)
  ~ Deployment default/blog                       restarts 3 pods
      spec.template.spec.containers[nginx].image  nginx:1.28 → nginx:1.29
  + ConfigMap default/blog-v2
  - ConfigMap default/blog-v1                     is deleted
  Deployment default/blog has to become ready.
  The same for default/shop.
3 objects: 1 unchanged, 2 to change, 0 incomplete, 0 failing. 2 workloads restart.`,
    );
  });

  it('previews the takeover from a Go operator, with what it removes', async () => {
    const [app, { client }] = [await create(), shared.env];
    const theirs = {
      env: [
        { name: 'A', value: '1' },
        { name: 'OLD', value: '1' },
      ],
      readinessProbe: { tcpSocket: { port: 80 } },
    };
    const inNamespace = <T extends { metadata: object }>(object: T) => ({
      ...object,
      metadata: { ...object.metadata, namespace: shared.namespace },
    });
    await client.create(withOwner(inNamespace(server('shop', theirs)), app), { fieldManager: 'manager' });
    await client.create(withOwner(inNamespace(server('same', theirs)), app), { fieldManager: 'manager' });
    await client.status().update({ ...app, status: { note: 'from Go' } }, { fieldManager: 'manager' });
    const body: Body = async (_, { own, setStatus }) => {
      await own(server('same', theirs));
      // Beside the old probe's handler, the server would refuse this one.
      await own(server('shop', { env: theirs.env.slice(0, 1), readinessProbe: { httpGet: { port: 80 } } }));
      setStatus({});
    };
    const withoutTakeover = show(await plan(operator(body)));
    assert.match(withoutTakeover, /readinessProbe.tcpSocket.port +80 → \(none\)/);
    assert.doesNotMatch(withoutTakeover, /env\[OLD\]/);
    const text = await foresee(body, { previousFieldManagers: ['manager'] });
    assert.match(withoutTakeover, /takes .* from "manager"/);
    assert.doesNotMatch(text, /takes|~ Deployment default\/same|keelson\.dev/);
    assert.match(text, /Deployment default\/shop +restarts 3 pods\n/);
    assert.match(text, /env\[OLD\] +\{"name":"OLD","value":"1"\} → \(none\)/);
    assert.match(text, /status.note +"from Go" → \(none\)/);
    assert.match(text, /1 workload restarts/);
  });

  it('sums up a takeover of 24 objects in a screenful', async () => {
    const { client } = shared.env;
    const names = Array.from({ length: 24 }, (_, n) => `app-${String(n).padStart(2, '0')}`);
    await Promise.all(
      names.map(async (name) => {
        const app = await create(name);
        for (const object of [server(name), page(name)])
          await client
            .inNamespace(shared.namespace)
            .create(withOwner({ ...object, metadata: { name, namespace: shared.namespace } }, app), {
              fieldManager: 'manager',
            });
      }),
    );
    const body: Body = async ({ metadata: { name } }, { own }) => {
      await own(server(name));
      await own(page(name, { a: name === 'app-07' ? '2' : '1' }));
    };
    const report = await plan(operator(body, { previousFieldManagers: ['manager'], concurrency: 4 }));
    assert.equal(
      show(report),
      `default/app-07 (App)
  ~ ConfigMap default/app-07
      data.a                  1 → 2
  Deployment default/app-07 has to become ready.
The fields of "manager" are taken over in 48 objects, as previousFieldManagers declares.
Keelson's own labels and annotations change in 48 objects, which restarts nothing.
24 objects: 0 unchanged, 24 to change, 0 incomplete, 0 failing. 0 workloads restart.`,
    );
    assert.deepEqual(
      report.objects.flatMap(({ changes }) => changes.flatMap(({ dangers }) => dangers)),
      [],
    );
  });

  it('calls out a replacement, a scale-down and a field that is taken back', async () => {
    await create();
    await run(operator((_, { own }) => Promise.all([own(server('a')), own(server('b')), own(page('c'))])));
    const edited = await shared.env.client.get(ConfigMap, { namespace: shared.namespace, name: 'c' });
    await shared.env.client.patch(edited, mergePatch({ data: { a: '\x1b[2J' } }), {
      fieldManager: 'kubectl-edit',
    });
    const text = await foresee(async (_, { own }) => {
      await own(server('a', {}, { app: 'other' }), { onImmutable: 'replace' });
      await own(server('b', {}, { replicas: 1 }));
      await own(page('c'));
    });
    assert.match(
      text,
      /± Deployment default\/a +is deleted and created again, restarts 3 pods\n +spec.selector.matchLabels.app +a → other/,
    );
    assert.match(text, /~ Deployment default\/b +scales down from 3 to 1\n/);
    assert.match(text, /ConfigMap default\/c +takes data.a from "kubectl-edit"\n +data.a +\\u001b\[2J → 1/);
  });

  it('lets each write and read see the earlier ones, whatever their verbs', async () => {
    await create();
    await run(
      operator((_, { own }) =>
        Promise.all(['kept', 'doomed'].map((name) => own(page(name))).concat(own(server('a')) as never)),
      ),
    );
    const text = await foresee(async (app, { client, setStatus }) => {
      if (app.status?.note) return;
      const { namespace } = app.metadata;
      const inNamespace = client.inNamespace(namespace);
      for (const first of [
        await inNamespace.get(ConfigMap, { name: 'kept' }),
        await inNamespace.create(page('new')),
      ]) {
        const second = await client.patch(first, mergePatch({ data: { b: '2' } }));
        await assert.rejects(client.update(first), { code: 409 });
        const third = await client.patch(second, jsonPatch([{ op: 'remove', path: '/data/a' }]));
        await client.update({ ...third, data: { ...third.data, c: '3' } });
      }
      const scaled = await client.patch(
        await inNamespace.get(Deployment, { name: 'a' }),
        mergePatch({ spec: { replicas: 4 } }),
      );
      await client.patch(
        scaled,
        strategicMergePatch({
          spec: { template: { spec: { containers: [{ name: 'side', image: 'side' }] } } },
        }),
      );
      await client.delete(await inNamespace.get(ConfigMap, { name: 'doomed' }));
      const seen = await Promise.all(
        [false, true].map(async (live) =>
          (await client.list(ConfigMap, { namespace, live })).map(({ metadata, data }) => [
            metadata.name,
            data,
          ]),
        ),
      );
      setStatus({ note: JSON.stringify(seen) });
    });
    assert.match(text, /0 failing/);
  });

  it('plans the objects of a namespace that it has yet to create', async () => {
    await create();
    const name = `${shared.namespace}-new`;
    const body: Body = async (_, { client }) => {
      await client.apply(Namespace.make({ metadata: { name } }));
      await client.inNamespace(name).apply(page('a'));
    };
    assert.match(
      show(await plan(operator(body, { permissions: [allow(Namespace, ['create', 'patch'])] }))),
      /\+ Namespace default-new\n {2}\+ ConfigMap default-new\/a\n[^]*0 failing/,
    );
  });

  it('raises no false alarm with narrow rights, a field manager of its own, or a Job that it patches', async () => {
    await create();
    const job = Job.make({
      metadata: { name: 'a' },
      spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } } },
    });
    const body =
      (data: Record<string, string>, hasJob: boolean): Body =>
      async ({ metadata }, { client, own }) => {
        await client.inNamespace(metadata.namespace).apply(server('a'));
        await client.inNamespace(metadata.namespace).apply(page('a', data), { fieldManager: 'shop' });
        if (hasJob) await client.patch(await own(job), mergePatch({ metadata: { annotations: { a: 'b' } } }));
      };
    const fields = { owns: [Job], permissions: [allow(Deployment, ['patch']), allow(ConfigMap, ['patch'])] };
    await run(operator(body({ a: '1', b: '2' }, false), fields));
    const report = await plan(operator(body({ a: '1' }, true), fields), { rbac: true });
    assert.deepEqual(
      report.objects[0]!.changes.map(({ action, kind, dangers }) => [action, kind, ...dangers]),
      [
        ['update', 'ConfigMap'],
        ['create', 'Job'],
      ],
    );
  });

  it('counts the pods that the end of a pause restarts, and puts a file into the chosen namespace', async () => {
    await create();
    const body: Body = ({ spec }, { own }) =>
      own({ ...server('a'), spec: { ...server('a').spec, paused: spec.size === 3 } });
    await run(operator(body));
    const apply = [App.make({ metadata: { name: 'shop' }, spec: { size: 4 } })];
    assert.match(show(await plan(operator(body), { apply })), /Deployment default\/a +restarts 3 pods/);
  });
});
