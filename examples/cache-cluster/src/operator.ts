import { Manager, scope, type ManagerOptions, type Resource } from 'keelson';
import { PersistentVolumeClaim, Secret } from 'keelson/kinds';
import { CacheCluster } from './api.js';
import { clusterLabel } from './dependents.js';
import { CacheClusterReconciler } from './reconciler.js';
import { CacheClusterValidator } from './validator.js';

// "keelson generate" and "keelson dev" read these two exports.
export const resources: Resource[] = [CacheCluster];

export function createManager(options: ManagerOptions): Manager {
  const scopes = [
    scope(Secret, { labels: clusterLabel }),
    scope(PersistentVolumeClaim, { labels: clusterLabel }),
  ];
  const manager = new Manager({ userAgent: 'cache-operator', cache: { scopes }, ...options });
  manager.add(new CacheClusterReconciler());
  manager.add(new CacheClusterValidator());
  return manager;
}
