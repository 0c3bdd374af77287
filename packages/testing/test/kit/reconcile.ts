import assert from 'node:assert/strict';
import { isForbidden, KindNotFoundError } from '@keelson/client';
import { Reconciler, type Context } from '@keelson/controller';
import { ConfigMap, Secret } from '@keelson/resource/kinds';
import type { StoredWrite } from '../../src/index.js';
import { doing } from './scenarios.js';
import { shared, Task } from './shared.js';

class Publisher extends Reconciler<Task> {
  readonly kind = Task;
  override readonly owns = [ConfigMap];
  calls: string[] = [];

  async reconcile({ spec }: Task, { own, prune, setStatus, recordEvent }: Context<Task>) {
    this.calls.push('reconcile');
    await own(ConfigMap.make({ metadata: { name: spec.phase.toLowerCase() }, data: { a: 'b' } }));
    await prune();
    setStatus({ child: spec.phase });
    recordEvent({ reason: 'Published', message: spec.phase });
    return { requeueAfter: 1 };
  }

  override finalize() {
    this.calls.push('finalize');
  }

  override deleted() {
    this.calls.push('deleted');
  }
}

const describeWrites = (writes: StoredWrite[]) =>
  writes.map(({ verb, subResource, effect, object, fields }) =>
    [verb, subResource, effect, object.kind, ...fields].filter(Boolean).join(' '),
  );

export function describeReconcile(): void {
  const task = (phase: Task['spec']['phase'] = 'Running') =>
    Task.make({ metadata: { namespace: shared.namespace, name: 'a' }, spec: { phase } });

  it('runs once, and reports the result, the stored writes, the Events and the object', async () => {
    const reconciler = new Publisher();
    const { result, error, writes, events, object } = await shared.env.reconcile(reconciler, task(), {
      rbac: true,
    });
    assert.deepEqual(
      [result, error, reconciler.calls, object!.status],
      [{ requeueAfter: 1 }, undefined, ['reconcile'], { child: 'Running' }],
    );
    assert.deepEqual(describeWrites(writes), [
      'patch changed Task metadata.finalizers',
      'apply created ConfigMap',
      'patch status changed Task status.child',
    ]);
    assert.deepEqual(
      events.map(({ reason, note }) => [reason, note]),
      [['Published', 'Running']],
    );
  });

  it('follows an object through its life, and leaves out writes that change nothing', async () => {
    const { env } = shared;
    const reconciler = new Publisher();
    const { object } = await env.reconcile(reconciler, task());
    assert.deepEqual((await env.reconcile(reconciler, task('Stopped'))).writes, []);
    await env.client.apply(task('Stopped'));
    assert.deepEqual(describeWrites((await env.reconcile(reconciler, object!)).writes).slice(0, 2), [
      'apply created ConfigMap',
      'delete deleted ConfigMap',
    ]);
    await env.client.delete(object!);
    const last = await env.reconcile(reconciler, object!);
    assert.deepEqual([describeWrites(last.writes), last.object], [['patch deleted Task'], undefined]);
    await env.reconcile(reconciler, object!);
    assert.deepEqual(reconciler.calls.slice(-3), ['reconcile', 'finalize', 'deleted']);
  });

  it("gives the error of a relay's fault, with the write that was stored all the same", async () => {
    shared.env.relay.loseResponse({ verb: 'create', resource: 'configmaps' });
    const metadata = { namespace: shared.namespace, generateName: 'a-' };
    const [reconciler] = doing((_, { client }) => client.create(ConfigMap.make({ metadata })))();
    const { error, writes } = await shared.env.reconcile(reconciler!, task());
    assert.deepEqual(
      [error?.name, describeWrites(writes)],
      ['ConnectionError', ['create created ConfigMap']],
    );
  });

  it('has only the derived rights with rbac', async () => {
    const [reconciler] = doing((_, { client }) => client.list(Secret))();
    assert.equal((await shared.env.reconcile(reconciler!, task())).error, undefined);
    assert.ok(isForbidden((await shared.env.reconcile(reconciler!, task(), { rbac: true })).error));
  });

  it('refuses another kind, a missing CRD, and a manager that would do the same work', async () => {
    const { env } = shared;
    await assert.rejects(
      env.reconcile(new Publisher(), ConfigMap.make({ metadata: { name: 'a' } })),
      /a reconciler of its kind/,
    );
    const needy = Object.assign(new Publisher(), {
      owns: [{ apiVersion: 'absent.example.com/v1', kind: 'A' }],
    });
    await assert.rejects(env.reconcile(needy, task()), KindNotFoundError);
    await env.run(new Publisher());
    await assert.rejects(env.reconcile(new Publisher(), task()), /Another manager/);
  });
}
