import assert from 'node:assert/strict';
import { isForbidden } from '@keelson/client';
import { allow, generationChanged, type Context } from '@keelson/controller';
import { ConfigMap, Secret } from '@keelson/resource/kinds';
import { consistently } from '../../src/index.js';
import { shared, Task } from './shared.js';
import { StatusFirst, Timestamp } from './twins.js';

const createTask = () =>
  shared.env.client.apply(Task.make({ metadata: { namespace: shared.namespace, name: 'a' }, spec: {} }));
const here = () => ({ cache: { namespaces: [shared.namespace] } });

export function describeHelpers(): void {
  it('check idempotence, naming what one more reconcile changes', async () => {
    const { env } = shared;
    await createTask();
    await assert.rejects(env.checkIdempotence(), /No reconciler is running/);
    const steady = await env.run(new Timestamp(false), here());
    await env.checkIdempotence();
    await steady.stop();
    await env.run(Object.assign(new Timestamp(true), { predicates: [generationChanged(Task)] }), here());
    await assert.rejects(env.checkIdempotence(), /task: apply status of Task .*\/a changed status\.checked/);
  });

  it("fail and count the operator's requests, and not the test's own", async () => {
    const { env } = shared;
    await env.run(new StatusFirst(false), here());
    env.relay.clear();
    const failing = env.relay.fail(
      { resource: 'configmaps', verb: 'apply' },
      { code: 500, message: 'disk full' },
    );
    await createTask();
    await assert.rejects(
      env.settled({ timeout: 500 }),
      /did not settle[^]*(disk full|being reconciled|is queued)/,
    );
    failing.remove();
    await env.settled();
    assert.deepEqual(
      [
        env.relay.count({ verb: 'apply', resource: 'tasks' }),
        env.relay.count({ verb: 'list', resource: 'tasks' }),
      ],
      [1, 0],
    );
    assert.ok(failing.hits > 1);
  });

  it('do not settle while a watch is behind', async () => {
    const { env } = shared;
    await env.run(new StatusFirst(false), here());
    env.relay.holdWatches();
    await createTask();
    await assert.rejects(
      env.settled({ timeout: 200 }),
      /the watch of .* Task in namespace .* is behind on .*\/a/,
    );
  });

  it("give an object's events in order", async () => {
    const reconcile = (_: Task, { recordEvent }: Context) =>
      recordEvent({ reason: 'Seen', message: 'Hello' });
    await shared.env.run(Object.assign(new StatusFirst(false), { reconcile }), here());
    const task = await createTask();
    await shared.env.settled();
    assert.deepEqual(
      (await shared.env.eventsOf(task)).map(({ reason, note }) => [reason, note]),
      [['Seen', 'Hello']],
    );
  });

  it('make a user with just the chosen rights', async () => {
    const { env, namespace } = shared;
    const { client } = await env.createUser([allow(ConfigMap, ['list'])], { namespace });
    assert.deepEqual(await client.list(ConfigMap, { namespace }), []);
    await assert.rejects(client.list(ConfigMap, { namespace: 'default' }), isForbidden);
    await assert.rejects(client.list(Secret, { namespace }), isForbidden);
  });

  it("remove a test's objects before the next test begins", async () => {
    const { env, hooks } = shared;
    const task = await createTask();
    await hooks.afterEach();
    assert.equal(await env.client.find(Task, task.metadata), undefined);
  });

  it('hold a check for a while', async () => {
    let calls = 0;
    await consistently(() => calls++, { duration: 30, interval: 1 });
    assert.ok(calls > 1);
    await assert.rejects(
      consistently(() => calls-- > 0, { duration: 30_000, interval: 0 }),
      /returned false/,
    );
    await assert.rejects(
      consistently(() => assert.fail('broken')),
      /broken/,
    );
  });
}
