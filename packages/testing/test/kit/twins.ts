// Five reconcilers, each written once with a fault and once without.
import { Reconciler, type Context } from '@keelson/controller';
import { withOwner } from '@keelson/resource';
import { ConfigMap } from '@keelson/resource/kinds';
import { isNotFound, mergePatch } from '@keelson/client';
import { Task } from './shared.js';

abstract class Twin extends Reconciler<Task> {
  readonly kind = Task;
  override readonly owns = [ConfigMap];

  constructor(readonly isFaulty: boolean) {
    super();
  }
}

const recordOf = ({ metadata: { namespace, name } }: Task) =>
  ConfigMap.make({ metadata: { namespace, name } });
const unlessGone = (error: unknown) => {
  if (!isNotFound(error)) throw error;
};

export class GeneratedChild extends Twin {
  async reconcile(task: Task, { client }: Context) {
    if (task.status?.child) return;
    const { namespace } = task.metadata;
    const [existing] = this.isFaulty ? [] : await client.list(ConfigMap, { namespace, owner: task });
    const child =
      existing ??
      (await client.create(
        withOwner(ConfigMap.make({ metadata: { namespace, generateName: 'child-' } }), task),
      ));
    await client.status().apply({ ...task, status: { child: child.metadata.name } });
  }
}

export class StatusFirst extends Twin {
  async reconcile(task: Task, { client, own }: Context) {
    if (task.status?.done) return;
    const steps = [
      () => own(recordOf(task)),
      () => client.status().apply({ ...task, status: { done: true } }),
    ];
    for (const step of this.isFaulty ? steps.reverse() : steps) await step();
  }
}

export class EarlyRelease extends Twin {
  async reconcile(task: Task, { client }: Context) {
    await client.apply(recordOf(task));
  }

  override async finalize(task: Task, { client }: Context) {
    if (this.isFaulty) await client.patch(task, mergePatch({ metadata: { finalizers: [] } }));
    await client.delete(recordOf(task)).catch(unlessGone);
  }
}

export class Timestamp extends Twin {
  async reconcile(task: Task, { client }: Context) {
    const now = new Date().toISOString();
    await client
      .status()
      .apply({ ...task, status: { checked: this.isFaulty ? now : (task.status?.checked ?? now) } });
  }
}

export class Transition extends Twin {
  async reconcile(task: Task, { client, own }: Context) {
    const { phase } = task.spec;
    if (phase === 'Running') await own(recordOf(task));
    else if (phase === 'Stopping' || !this.isFaulty) await client.delete(recordOf(task)).catch(unlessGone);
  }
}
