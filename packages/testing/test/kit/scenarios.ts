import { mergePatch } from '@keelson/client';
import type { Context } from '@keelson/controller';
import type { CrashSafetyOptions, ScenarioContext } from '../../src/index.js';
import { shared, Task } from './shared.js';
import { StatusFirst } from './twins.js';

const create = ({ client, namespace }: ScenarioContext) =>
  client.apply(Task.make({ metadata: { namespace, name: 'a' }, spec: {} }));

export const scenarios = {
  create: async (context: ScenarioContext) => void (await create(context)),
  delete: async (context: ScenarioContext) => {
    const task = await create(context);
    await context.settled();
    await context.client.delete(task);
  },
  stop: async (context: ScenarioContext) => {
    const task = await create(context);
    for (const phase of ['Stopping', 'Stopped'] as const) {
      await context.settled();
      await context.client.patch(task, mergePatch({ spec: { phase } }));
    }
  },
};

/** A reconciler of Tasks with this body. */
export const doing = (reconcile: (task: Task, context: Context) => Promise<unknown>) => () => [
  Object.assign(new StatusFirst(false), {
    reconcile: async (task: Task, context: Context) => void (await reconcile(task, context)),
  }),
];

export const check = (options: Partial<CrashSafetyOptions>) =>
  shared.env.checkCrashSafety({
    components: () => [new StatusFirst(false)],
    scenario: scenarios.create,
    ...options,
  });
