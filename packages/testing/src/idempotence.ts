import { describeTarget, type Backend, type WriteRequest } from '@keelson/client';
import { changedPaths } from '@keelson/controller';
import { getInternals } from '@keelson/manager';
import type { StoredObject } from '@keelson/resource';
import { isWork, type Operators, type SettleOptions } from './operators.js';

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
  operators.spy = async (request, send) => {
    if (!isWork(request)) return send();
    const before = await read(server, request);
    const answer = await send();
    const change = describeChange(request, before, await read(server, request), answer);
    if (change)
      changes.add(`${request.fieldManager ?? ''}: ${request.verb} ${describeTarget(request)} ${change}`);
    return answer;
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

async function read(
  server: Backend,
  { resource, namespace, name }: WriteRequest,
): Promise<StoredObject | undefined> {
  const object =
    name === undefined ? undefined : await server.get({ resource, namespace, name, optional: true });
  return object && { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}

function describeChange(
  request: WriteRequest,
  before: StoredObject | undefined,
  after: StoredObject | undefined,
  answer: object,
): string | undefined {
  if (request.verb === 'deleteAllOf')
    return (answer as { items?: unknown[] | null }).items?.length ? 'deleted objects' : undefined;
  if (!before) return after || request.name === undefined ? 'made a new object' : undefined;
  if (!after) return 'removed it';
  const paths = changedPaths(before, after).map((path) => path.join('.'));
  return paths.length > 0 ? `changed ${paths.join(', ')}` : undefined;
}
