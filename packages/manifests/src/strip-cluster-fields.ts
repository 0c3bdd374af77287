import type { Crd } from './check-crd.js';

const lastApplied = 'kubectl.kubernetes.io/last-applied-configuration';

/** Removes the fields that tie an exported CRD to its cluster, since another cluster would refuse them. */
export function stripClusterFields({ status, ...crd }: Crd): Crd {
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
