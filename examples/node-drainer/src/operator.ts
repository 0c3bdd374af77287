import { Manager, type ManagerOptions, type Resource } from 'keelson';
import { NodeDrain } from './api.js';
import { NodeDrainReconciler } from './reconciler.js';

// "keelson generate" and "keelson dev" read these two exports.
export const resources: Resource[] = [NodeDrain];

export function createManager(options: ManagerOptions): Manager {
  const manager = new Manager(options);
  manager.add(new NodeDrainReconciler());
  return manager;
}
