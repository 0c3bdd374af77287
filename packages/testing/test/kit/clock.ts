import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { Reconciler, type Context, type Result } from '@keelson/controller';
import { Namespace } from '@keelson/resource/kinds';
import { shared, Task } from './shared.js';

const minute = 60_000;

export function describeClock(): void {
  /** Runs a reconciler that notes each object's name with the minute of the call. */
  async function start(onCall: (name: string) => Result, fields = {}) {
    const { env, namespace } = shared;
    const calls: string[] = [];
    class Timed extends Reconciler<Task> {
      readonly kind = Task;
      reconcile({ metadata: { name } }: Task, { clock }: Context<Task>): Result {
        calls.push(`${name}${Math.floor(clock.now() / minute)}`);
        return onCall(name);
      }
    }
    env.clock.set(0);
    await env.run(Object.assign(new Timed(), fields));
    const create = (name: string) => env.client.apply(Task.make({ metadata: { namespace, name }, spec: {} }));
    return { calls, create };
  }

  it('fires each requeueAfter that falls due, in order, at its own time', async () => {
    const { calls, create } = await start((name) => ({
      requeueAfter: name === 'a' ? 3 * minute : 5 * minute,
    }));
    await create('a');
    await create('b');
    await shared.env.clock.advance(10 * minute);
    assert.deepEqual(calls, ['a0', 'b0', 'a3', 'b5', 'a6', 'a9', 'b10']);
    assert.equal(Math.floor(shared.env.clock.now() / minute), 10);
  });

  it('fires backoff, without waiting for the retries that lie beyond', async () => {
    const retryPolicy = { initialDelay: 10 * minute, maxDelay: 10 * minute };
    const { calls, create } = await start(() => assert.fail('down'), { retryPolicy });
    await create('a');
    await shared.env.clock.advance(29 * minute);
    assert.equal(calls.length, 3);
  });

  it('fires a resync, and no timer of a Lease or a watch', async () => {
    const { calls, create } = await start(() => undefined);
    await create('a');
    await shared.env.settled();
    shared.env.relay.clear();
    await shared.env.clock.advance(12 * 60 * minute);
    assert.deepEqual([calls.length, shared.env.relay.count({ verb: 'watch' })], [2, 0]);
  });

  it('is back at the real time in the next test, and refuses a bad step', async () => {
    assert.ok(Math.abs(shared.env.clock.now() - Date.now()) < minute);
    for (const step of [-1, NaN, Infinity]) await assert.rejects(shared.env.clock.advance(step), RangeError);
  });

  it('is pointed to when fake timers would make settled() hang, and they leave the collector working', async () => {
    const { env } = shared;
    const namespace = await env.client.get(Namespace, { name: await env.createNamespace() });
    await env.settled();
    mock.timers.enable({ apis: ['setTimeout', 'setImmediate'] });
    try {
      await env.client.delete(namespace);
      await assert.rejects(env.settled(), /Fake timers are on.*env\.clock\.advance/);
    } finally {
      mock.timers.reset();
    }
    await env.settled();
    assert.equal(await env.client.find(Namespace, namespace.metadata), undefined);
  });
}
