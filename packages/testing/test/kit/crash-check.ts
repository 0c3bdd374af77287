import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { checksum } from '@keelson/resource';
import { ClusterRole, ConfigMap, Secret } from '@keelson/resource/kinds';
import { CustomObjectsApi, KubeConfig } from '@kubernetes/client-node';
import type { ScenarioContext } from '../../src/index.js';
import { check, doing, scenarios } from './scenarios.js';
import { shared, type Task } from './shared.js';
import { EarlyRelease, GeneratedChild, StatusFirst, Timestamp, Transition } from './twins.js';

const twins = [
  [
    'an unrecorded generateName child',
    GeneratedChild,
    scenarios.create,
    /crashes just after write 1 \(create ConfigMap <namespace>\/child-\*\):\n {2}ConfigMap <namespace>\/child-\* \(number 2\) should not exist/,
  ],
  [
    'status written before the work',
    StatusFirst,
    scenarios.create,
    /crashes just after write 1 \(apply status of Task <namespace>\/a\):\n {2}ConfigMap <namespace>\/a is missing/,
  ],
  [
    'a finalizer removed before the clean-up',
    EarlyRelease,
    scenarios.delete,
    /crashes just after write 3 \(patch Task <namespace>\/a\):\n {2}ConfigMap <namespace>\/a should not exist/,
  ],
  [
    'a timestamp that loops',
    Timestamp,
    scenarios.create,
    /even when nothing disturbs it[^]*keeps triggering itself: status\.checked of Task/,
  ],
  [
    'acting on a transition',
    Transition,
    scenarios.stop,
    /never sees the state after step 2 of the scenario:\n {2}ConfigMap <namespace>\/a should not exist/,
  ],
] as const;

export function describeCrashCheck(): void {
  for (const [fault, Twin, scenario, message] of twins) {
    it(`catches ${fault}, and passes its corrected twin`, async () => {
      await assert.rejects(
        check({
          components: () => [new Twin(true)],
          scenario,
          timeout: Twin === Timestamp ? 2000 : undefined,
        }),
        message,
      );
      const { trials, writes } = await check({ components: () => [new Twin(false)], scenario });
      assert.ok(['crash:1', 'lost:1', 'lag'].every((id) => trials.includes(id)) && writes.length > 0);
    });
  }

  it('replays one trial alone', async () => {
    const components = () => [new StatusFirst(true)];
    await assert.rejects(
      check({ components, only: 'lost:1' }),
      /the answer to write 1 .* is lost[^]*1\. apply status .* <- lost[^]*only: 'lost:1'/,
    );
    await assert.rejects(
      check({ components, only: 'crash:1.apply-Task-status.1' }),
      /ConfigMap .* is missing/,
    );
    assert.deepEqual((await check({ components, only: 'crash:2' })).trials, ['crash:2']);
    await assert.rejects(
      check({ only: 'crash:9' }),
      /no trial "crash:9". It has: crash:1, crash:2, before:1, .*refused:2, lost:1, lost:2, lag, down:1, stale:1\./,
    );
  });

  it('kills without running a finally block, and compares state outside the cluster', async () => {
    const locks = new Map<string, boolean>();
    const components = doing(async (task, { client }) => {
      if (task.status?.done) return;
      locks.set(task.metadata.namespace, true);
      await client
        .status()
        .apply({ ...task, status: { done: true } })
        .finally(() => locks.set(task.metadata.namespace, false));
    });
    const externalState = ({ namespace }: ScenarioContext) => ({ isLocked: locks.get(namespace) });
    await assert.rejects(
      check({ components, externalState }),
      /the external state: isLocked is true, and should be false/,
    );
  });

  for (const [only, event] of [
    ['before', 'crashes just before write 1'],
    ['refused', 'write 1 .* is refused'],
  ]) {
    it(`catches a leak of something that only the next write records, in the trial "${only}"`, async () => {
      const created: string[] = [];
      const components = doing(async (task, { client }) => {
        if (!task.status?.child)
          await client
            .status()
            .apply({ ...task, status: { child: String(created.push(task.metadata.namespace) > 0) } });
      });
      const externalState = ({ namespace }: ScenarioContext) =>
        created.filter((each) => each === namespace).length;
      await assert.rejects(
        check({ components, externalState, only }),
        new RegExp(`${event}[^]*external state: it is 2, and should be 1`),
      );
    });
  }

  describe('on a server that is behind', () => {
    /** The name is used again after its first owner was finalized. */
    const scenario = async (context: ScenarioContext) => {
      await scenarios.delete(context);
      await context.settled();
      await scenarios.create(context);
    };
    const finalized: string[] = [];
    const externalState = ({ namespace }: ScenarioContext) =>
      finalized.filter((each) => each === namespace).length;
    const finalize = ({ metadata }: Task) => void finalized.push(metadata.namespace);

    it("finds that Keelson's own cache shows no deleted owner", async () => {
      // Without streaming lists, as on a cluster before 1.34.
      shared.env.relay.fail(({ query }) => query.has('sendInitialEvents'), { code: 422 });
      const components = () => [Object.assign(new StatusFirst(false), { finalize })];
      assert.deepEqual((await check({ components, scenario, externalState, only: 'stale' })).trials, [
        'stale:1',
        'stale:2',
        'stale:3',
      ]);
    });

    it('catches an operator that reads at resourceVersion=0 by itself', async () => {
      const sweep = doing(async ({ metadata: { namespace } }, { client }) => {
        const api = (await client.kubeConfig(KubeConfig)).makeApiClient(CustomObjectsApi);
        const kind = { group: 'kit.example.com', version: 'v1', plural: 'tasks' };
        const { items } = (await api.listNamespacedCustomObject({
          ...kind,
          namespace,
          resourceVersion: '0',
        })) as { items: Task[] };
        for (const task of items) if (task.metadata.deletionTimestamp) finalize(task);
      });
      const components = () => [Object.assign(sweep()[0]!, { finalize })];
      await assert.rejects(
        check({ components, scenario, externalState, only: 'stale:2' }),
        /as far as the scenario's write 2 \(delete Task <namespace>\/a\)[^]*it is 2, and should be 1/,
      );
    });
  });

  describe('with a random password', () => {
    const secret = (name: string, stringData: Record<string, string>) =>
      Secret.make({ metadata: { name }, stringData });
    const owningSecrets = (body: Parameters<typeof doing>[0]) => () =>
      doing(body)().map((each) => Object.assign(each, { owns: [Secret] }));

    it('needs no mask for it, nor for what is made of it', async () => {
      const components = owningSecrets(async ({ metadata }, { own }) => {
        const { data } = await own(secret('login', { password: randomUUID().slice(-12) }), { once: true });
        const url = `db://u:${atob(data!.password!)}@a.${metadata.namespace}`;
        await own(secret(`url-${checksum(url).slice(0, 8)}`, { url, checksum: checksum(data) }));
      });
      const { trials, random } = await check({ components, only: 'crash:1' });
      assert.deepEqual(trials, ['crash:1']);
      assert.equal(random.length, 3);
    });

    it('finds a copy that a crash leaves with another one', async () => {
      const components = owningSecrets(async (_, { own }) => {
        const password = randomUUID().slice(-12);
        await own(secret('login', { password }), { once: true });
        await own(secret('url', { url: `db://u:${password}@a` }), { once: true });
      });
      await assert.rejects(check({ components, only: 'crash:1' }), /Secret <namespace>\/(url|login): data\./);
    });

    it('finds one that is made anew by each process', async () => {
      const components = () => {
        const password = randomUUID().slice(-12);
        return owningSecrets((_, { own }) => own(secret('login', { password })))();
      };
      await assert.rejects(
        check({ components, scenario: scenarios.stop, only: 'down:2' }),
        /is down during step 2[^]*Secret <namespace>\/login got a new value for password/,
      );
    });
  });

  it('catches work that is left half done when the next step overtakes it', async () => {
    const components = doing(async ({ metadata: { namespace, name }, spec }, { client }) => {
      const lock = ConfigMap.make({ metadata: { namespace, name } });
      if (spec.phase !== 'Stopping') return;
      await client.apply(lock);
      await client.delete(lock);
    });
    await assert.rejects(
      check({ components, scenario: scenarios.stop, only: 'overtaken' }),
      /next step comes before it is back:\n {2}ConfigMap <namespace>\/a should not exist/,
    );
  });

  it('tells a race from a fault, and masks it when asked', async () => {
    let runs = 0;
    const components = () => {
      const data = { count: '.'.repeat(++runs) };
      return doing((_, { own }) => own(ConfigMap.make({ metadata: { name: 'a' }, data })))();
    };
    await assert.rejects(check({ components }), /Two undisturbed runs[^]*data\.count[^]*"mask" option/);
    await check({ components, mask: (object) => delete object.data, only: 'crash:1', rbac: true });
  });

  it('reports no trial that fails only once, and gives the stack of a scenario that throws', async () => {
    let runs = 0;
    const externalState = () => ++runs === 3;
    assert.deepEqual((await check({ externalState, only: 'crash:1' })).unconfirmed, ['crash:1']);
    await assert.rejects(
      check({ scenario: () => Promise.reject(new Error('broken')) }),
      /nothing disturbs it\. broken\n +at .*crash-check\.ts:\d+/,
    );
  });

  it('compares and removes what it made outside its namespace', async () => {
    const before = (await shared.env.client.list(ClusterRole)).length;
    const components = doing(async (task, { client }) => {
      if (task.status?.done) return;
      await client.status().apply({ ...task, status: { done: true } });
      await client.apply(ClusterRole.make({ metadata: { name: task.metadata.namespace } }));
    });
    await assert.rejects(check({ components }), /ClusterRole <namespace> is missing/);
    assert.equal((await shared.env.client.list(ClusterRole)).length, before);
  });

  it('refuses to run where it could not fail', async () => {
    await assert.rejects(check({ scenario: async () => undefined }), /wrote nothing/);
    await shared.env.run(new StatusFirst(false));
    await assert.rejects(check({}), /Another manager is reconciling this kind/);
  });
}
