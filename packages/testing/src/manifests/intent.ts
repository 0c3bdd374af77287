import type { Crd } from './check-crd.js';

const lastApplied = 'kubectl.kubernetes.io/last-applied-configuration';

/** Leaves out what tied a CRD to the cluster it was read from, which another would refuse. */
export function intentOf({ status, ...crd }: Crd): Crd {
  const {
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    deletionTimestamp,
    deletionGracePeriodSeconds,
    managedFields,
    ownerReferences,
    finalizers,
    annotations,
    ...metadata
  } = crd.metadata;
  const kept = Object.entries(annotations ?? {}).filter(([name]) => name !== lastApplied);
  return {
    ...crd,
    metadata: kept.length > 0 ? { ...metadata, annotations: Object.fromEntries(kept) } : metadata,
  };
}
