import {
  compareQuantities,
  findCondition,
  formatQuantity,
  matchesSelector,
  ValidatingWebhook,
} from 'keelson';
import type { FieldError, Verdict } from 'keelson';
import { CacheCluster } from './api.js';
import { buildTemplate, clusterLabel, getLabels } from './dependents.js';

export class CacheClusterValidator extends ValidatingWebhook<CacheCluster> {
  readonly kind = CacheCluster;
  // A pause or a deletion then works even while the operator is down.
  override readonly matchConditions = [
    { name: 'spec-changes', expression: 'oldObject == null || object.spec != oldObject.spec' },
  ];

  override validateCreate(cluster: CacheCluster): Verdict {
    return this.validateUpdate(cluster, cluster);
  }

  override validateUpdate(cluster: CacheCluster, old: CacheCluster): Verdict {
    const { storage, image } = cluster.spec;
    // A size that the claims never got may be taken back. The reconciler shrinks no claim.
    const wasRefused = findCondition(old, 'Stalled')?.reason === 'ResizeRefused';
    const errors: FieldError[] = [];
    if (compareQuantities(storage, 0) <= 0)
      errors.push({ field: 'spec.storage', message: 'must be above zero' });
    else if (compareQuantities(storage, old.spec.storage) < 0 && !wasRefused)
      errors.push({
        field: 'spec.storage',
        message: `may not shrink below ${formatQuantity(old.spec.storage)}`,
      });
    if (!matchesSelector(getLabels(cluster), buildTemplate(cluster, image).metadata?.labels))
      errors.push({ field: 'spec.podTemplate.metadata.labels', message: `may not change ${clusterLabel}` });
    return { errors };
  }
}
