import type { StoredObject } from '@keelson/resource';
import { Pod } from '@keelson/resource/kinds';
import { hasEnded } from '../workloads/placement.js';
import { removeFinalizer, type GcTask, type Tools } from './gc-task.js';
import { awaits, isCore, type Graph } from './graph.js';

const protection = 'kubernetes.io/pvc-protection';

/** Admission puts this finalizer on every PersistentVolumeClaim, where it would hold its namespace for ever. */
export function claimTasks(object: StoredObject, graph: Graph): GcTask[] {
  if (!awaits(object, protection)) return [];
  const pods = graph.contents(object.metadata.namespace ?? '').filter((other) => isCore(other, 'Pod'));
  const inputs = pods.map(({ metadata }) => metadata.resourceVersion).join();
  return [{ object, action: 'release', inputs, run: release }];
}

async function release(claim: StoredObject, { client }: Tools): Promise<'blocked' | undefined> {
  const { namespace, name } = claim.metadata;
  const isUsed = (await client.list(Pod, { namespace })).some(
    (pod) =>
      pod.spec.nodeName &&
      !hasEnded(pod) &&
      pod.spec.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === name),
  );
  return isUsed ? 'blocked' : removeFinalizer(client, claim, protection);
}
