import {
  compareQuantities,
  isForbidden,
  mergePatch,
  sumQuantities,
  type Client,
  type Readiness,
} from 'keelson';
import { PersistentVolumeClaim } from 'keelson/kinds';
import type { CacheCluster } from './api.js';
import { getLabels } from './dependents.js';

/** Asks for `spec.storage` in each claim that has less. `resizing` is set until all of them have it. */
export async function growClaims(
  client: Client,
  cluster: CacheCluster,
): Promise<{ storage: string; resizing: Readiness | undefined }> {
  const { storage } = cluster.spec;
  const selection = { namespace: cluster.metadata.namespace, labels: getLabels(cluster) };
  const claims = (await client.list(PersistentVolumeClaim, selection)).filter(
    ({ status }) => status?.phase === 'Bound',
  );
  let resizing: Readiness | undefined;
  for (const claim of claims.filter((each) => compareQuantities(getCapacity(each), storage) < 0)) {
    resizing ??= { status: 'InProgress', reason: 'Resizing', message: `${claim.metadata.name} is growing` };
    if (compareQuantities(claim.spec.resources?.requests?.storage ?? 0, storage) >= 0) continue;
    try {
      await client.patch(claim, mergePatch({ spec: { resources: { requests: { storage } } } }));
    } catch (error) {
      // Its class allows no expansion, or a quota is full. Everything else about the cluster can go on.
      if (!isForbidden(error)) throw error;
      resizing = { status: 'Failed', reason: 'ResizeRefused', message: error.message };
    }
  }
  return { storage: sumQuantities(claims.map(getCapacity)), resizing };
}

function getCapacity({ status }: PersistentVolumeClaim): string | number {
  return status?.capacity?.storage ?? 0;
}
