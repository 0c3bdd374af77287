import { describeTarget, type Backend } from '@keelson/client';
import { getInternals } from '@keelson/manager';
import { isWork, type Operators, type SettleOptions } from './operators.js';
import { observeWrite } from './stored-writes.js';

export async function checkIdempotence(
  operators: Operators,
  server: Backend,
  options: SettleOptions,
): Promise<void> {
  await operators.settled(options);
  const controllers = [...operators.managers].flatMap((manager) => getInternals(manager).controllers);
  if (controllers.length === 0)
    throw new Error('No reconciler is running, so there is nothing to check. Call env.run() first.');

  const changes = new Set<string>();
  operators.spy = (request, send) => {
    if (!isWork(request)) return send();
    return observeWrite(server, request, send, ({ effect, fields }) => {
      const change = {
        created: 'made a new object',
        deleted: 'removed it',
        changed: `changed ${fields.join(', ')}`,
      }[effect];
      changes.add(`${request.fieldManager ?? ''}: ${request.verb} ${describeTarget(request)} ${change}`);
    });
  };
  for (const controller of controllers) controller.resync();
  // A reconciler that changes something each time may never settle, and what it changes says more.
  const unsettled = await operators
    .settled(options, async () => (changes.size > 0 ? [] : operators.activity()))
    .catch((error: unknown) => error as Error);
  operators.spy = undefined;
  if (changes.size > 0)
    throw new Error(['One more reconcile should change nothing, but:', ...changes].join('\n  '));
  if (unsettled) throw unsettled;
}
