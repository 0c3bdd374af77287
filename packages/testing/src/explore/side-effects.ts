// What one change of the spec must not do to what runs, whatever state it ends in.
import type { Client } from '@keelson/client';
import { getField, type StoredObject } from '@keelson/resource';
import { listIncidents, type Incident } from '../runs/incidents.js';
import { isWorkload } from '../runs/pod-inputs.js';
import type { Rest } from '../runs/run.js';
import { buildFinding, type Finding } from './finding.js';
import { isRefusal } from './hand-edit.js';

/** With `mayDeletePods`, the operator may have its own way to restart them. */
export async function findSideEffects(
  client: Client,
  before: Rest,
  after: Rest,
  mayDeletePods: boolean,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const incident of listIncidents(before.snapshot, after.snapshot, after.hasRestartedPods)) {
    const { type, description } = incident;
    if (type === 'stale' && !mayDeletePods && !isRestartedByOthers(incident.after))
      findings.push({
        ...buildFinding('Pods keep running with what they read at their start', [description]),
        advice: 'Put a checksum of that data into an annotation of the pod template.',
      });
    if (type === 'replaced' && (await isNeedless(client, incident)))
      findings.push({
        ...buildFinding('A change loses the data, the address or the pods of an object', [description]),
        advice: 'Change the object in place.',
      });
  }
  return findings;
}

function isRestartedByOthers(workload: StoredObject): boolean {
  const strategy = getField(getField(workload, 'spec'), 'updateStrategy');
  const annotations = Object.keys(workload.metadata.annotations ?? {});
  return (
    getField(strategy, 'type') === 'OnDelete' || annotations.some((name) => /reload|wave\.pusher/i.test(name))
  );
}

/** A workload or Service had to be replaced only if the server refuses to change it back in place. */
async function isNeedless(client: Client, { before, after }: Incident): Promise<boolean> {
  if (after.kind === 'PersistentVolumeClaim') return true;
  if (!isWorkload(after) && after.kind !== 'Service') return false;
  const isHeadless = (service: StoredObject): boolean =>
    getField(getField(service, 'spec'), 'clusterIP') === 'None';
  if (isHeadless(before) !== isHeadless(after)) return false;
  const { clusterIP, clusterIPs, ...spec } = getField(before, 'spec') as Record<string, unknown>;
  const stored = await client.get(after, after.metadata);
  return client.update({ ...stored, ...{ spec } }, { dryRun: true }).then(
    () => true,
    (error: unknown) => (isRefusal(error) ? false : Promise.reject(error as Error)),
  );
}
