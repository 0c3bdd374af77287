import { findLag } from '@keelson/cache';
import type { Controller, ControllerEnvironment } from '@keelson/controller';
import type { Manager } from './manager.js';

/** The parts of a running manager that Keelson's other packages look at, and users do not. */
export interface Interior extends ControllerEnvironment {
  controllers: Controller[];
}

export const interiors = new WeakMap<Manager, () => Interior | undefined>();

/** `undefined` unless the manager is running. */
export function interiorOf(manager: Manager): Interior | undefined {
  return interiors.get(manager)?.();
}

/** What keeps a manager from being at rest: watches that lag a fresh list, and work that is not done. */
export async function activityOf(manager: Manager): Promise<string[]> {
  const interior = interiorOf(manager);
  if (!interior) return [];
  const work = (): string[] =>
    interior.controllers.flatMap((controller) =>
      controller.activity().map((line) => `${controller.definition.name}: ${line}`),
    );
  // Before and after the lists: a pass that ends while they are read may have written behind them.
  const before = work();
  return before.length > 0
    ? before
    : [...(await findLag(interior.cache, interior.connection.server)), ...work()];
}
