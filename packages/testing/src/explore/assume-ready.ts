import { mergePatch, type Client } from '@keelson/client';
import { asReady } from '@keelson/plan';
import { computeReadiness, getField, type StoredObject } from '@keelson/resource';
import { isWorkload } from '../runs/pod-inputs.js';
import type { Snapshot } from '../runs/snapshot.js';
import { isRefusal } from './hand-edit.js';

const fieldManager = 'assumed-ready';

export function listUnready(snapshot: Snapshot): StoredObject[] {
  return snapshot.flatMap(({ object }) => {
    if (!object) return [];
    if (object.kind === 'Job') return getField(getField(object, 'status'), 'startTime') ? [] : object;
    return isWorkload(object) && computeReadiness(object).status !== 'Current' ? object : [];
  });
}

/** Writes the status that a workload's controller would, for a cluster in which none runs. */
export async function assumeReady(client: Client, object: StoredObject): Promise<void> {
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  const status =
    object.kind === 'Job'
      ? { startTime: now, completionTime: now, succeeded: 1, conditions }
      : getField(asReady(object), 'status');
  await client
    .status()
    .patch(object, mergePatch({ status }), { fieldManager })
    .catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
}
