import assert from 'node:assert/strict';
import { mergePatch } from '@keelson/client';
import { ConfigMap, Deployment, Pod, Secret } from '@keelson/resource/kinds';
import { MutatingWebhook } from '@keelson/webhook';
import { pino } from 'pino';
import { check, doing, scenarios } from './scenarios.js';
import { shared, Task } from './shared.js';
import { StatusFirst, Transition } from './twins.js';

/** Does its work after it has recorded it. */
const late = (work: Parameters<typeof doing>[0]) =>
  doing(async (task, context) => {
    if (task.status?.done) return;
    await context.client.status().apply({ ...task, status: { done: true } });
    await work(task, context);
  });

export function describeCrashRuns(): void {
  it('do not inherit an object of a fixed name from the run before', async () => {
    const metadata = { namespace: shared.namespace, name: 'fixed' };
    const components = late((_, { client }) => client.apply(ConfigMap.make({ metadata })));
    await assert.rejects(check({ components, only: 'crash:1' }), /ConfigMap .*\/fixed is missing/);
    assert.equal(await shared.env.client.find(ConfigMap, metadata), undefined);
  });

  it('refuse to change an object that later runs would start from, and keep it', async () => {
    const metadata = { namespace: shared.namespace, name: 'earlier' };
    const earlier = await shared.env.client.create(ConfigMap.make({ metadata }));
    const components = doing((_, { client }) => client.patch(earlier, mergePatch({ data: { a: 'b' } })));
    await assert.rejects(
      check({ components, only: 'crash:1' }),
      /earlier was there before the run[^]*in the scenario/,
    );
    assert.ok(await shared.env.client.find(ConfigMap, metadata));
  });

  it('name the field, when a run leaves untouched what the first one changed', async () => {
    const keyIn = (namespace: string) => ({ namespace, name: 'theirs' });
    const components = late(({ metadata }, { client }) =>
      client.patch(ConfigMap.make({ metadata: keyIn(metadata.namespace) }), mergePatch({ data: { a: 'b' } })),
    );
    const checking = check({
      components,
      only: 'crash:1',
      async scenario(context) {
        // As a controller would, past the scenario's client.
        await shared.env.client.create(ConfigMap.make({ metadata: keyIn(context.namespace) }));
        await scenarios.create(context);
      },
    });
    await assert.rejects(checking, /ConfigMap <namespace>\/theirs: data(\.a)? is absent/);
  });

  it('mask the namespace inside a Secret, and still compare the rest', async () => {
    const secretOf = (url: string) => Secret.make({ metadata: { name: 'a' }, stringData: { url } });
    const writing = (url: (task: Task) => string) => () =>
      doing((task, { own }) => own(secretOf(url(task)), { once: true }))().map((each) =>
        Object.assign(each, { owns: [Secret] }),
      );
    await check({ components: writing(({ metadata }) => `db.${metadata.namespace}.svc`), only: 'crash:1' });
    let count = 0;
    await assert.rejects(
      check({ components: writing(() => '.'.repeat(++count)), only: 'crash:1' }),
      /data\.url/,
    );
  });

  it('mask what the workload controllers make up', async () => {
    let count = 0;
    const components = doing(async ({ metadata: { namespace } }, { client }) => {
      if (await client.find(Deployment, { namespace, name: 'a' })) return;
      const hash = `7c9d8f6b${++count}`;
      const labels = { 'pod-template-hash': hash };
      const containers = [{ name: 'main', image: 'busybox' }];
      const volumes = [{ name: `kube-api-access-x7k2${count}`, emptyDir: {} }];
      await client.apply(
        Pod.make({ metadata: { namespace, name: `a-${hash}`, labels }, spec: { containers, volumes } }),
      );
      await client.apply(
        Deployment.make({
          metadata: {
            namespace,
            name: 'a',
            annotations: { 'deployment.kubernetes.io/revision': `${count}` },
          },
          spec: {
            selector: { matchLabels: labels },
            template: { metadata: { labels }, spec: { containers } },
          },
        }),
      );
    });
    assert.deepEqual((await check({ components, only: 'crash:2' })).trials, ['crash:2']);
  });

  it('keep webhooks serving while the reconcilers restart', async () => {
    const served = new Set<object>();
    class Labeller extends MutatingWebhook<Task> {
      readonly kind = Task;
      mutate(task: Pick<Task, 'spec'>): void {
        served.add(this);
        task.spec.phase = 'Stopped';
      }
    }
    const components = (): (StatusFirst | Labeller)[] => [new StatusFirst(false), new Labeller()];
    await check({ components, only: 'crash:1' });
    assert.equal(served.size, 1);
    const after = Task.make({ metadata: { namespace: shared.namespace, name: 'a' }, spec: {} });
    assert.equal((await shared.env.client.apply(after)).spec.phase, 'Running');
  });

  it('leave out the faults and trials in "skip", and refuse one that does not exist', async () => {
    const options = { components: () => [new Transition(true)], scenario: scenarios.stop };
    const { trials, skipped } = await check({
      ...options,
      skip: ['crash', 'before', 'refused', 'lost', 'overtaken', 'lag', 'down', 'stale', 'miss:2'],
    });
    assert.deepEqual(trials, ['miss:1']);
    assert.ok(skipped.includes('miss:2'));
    await assert.rejects(check({ skip: ['mis'] }), /no trial "mis"/);
  });

  it('name their trial in each line of the log', async () => {
    const lines: string[] = [];
    await check({ only: 'lost:1', log: pino({ level: 'error' }, { write: (line) => lines.push(line) }) });
    assert.match(lines.join(), /"trial":"lost:1".*dropped the answer/);
  });
}
