import { Manager, type ManagerOptions, type Resource } from 'keelson';
import { Deployment, StatefulSet } from 'keelson/kinds';
import { ScheduledScaler } from './api.js';
import { ScheduledScalerReconciler } from './reconciler.js';

// "keelson generate" and "keelson dev" read these two exports.
export const resources: Resource[] = [ScheduledScaler];

export function createManager(options: ManagerOptions): Manager {
  const manager = new Manager(options);
  manager.add(new ScheduledScalerReconciler([Deployment, StatefulSet]));
  return manager;
}
