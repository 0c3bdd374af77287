import { patchMetadata } from '@keelson/controller';
import type { StoredObject } from '@keelson/resource';
import { ignoreNotFound } from '../ignore-not-found.js';
import { removeFinalizer, type GcTask, type Tools } from './gc-task.js';
import { awaits, foregroundFinalizer, orphanFinalizer, ownersOf, type Graph } from './graph.js';

/** The tasks for an owner whose deletion waits until its dependents are orphaned or deleted. */
export function ownerTasks(object: StoredObject, graph: Graph): GcTask[] {
  if (awaits(object, orphanFinalizer)) {
    return [{ object, action: 'orphan the dependents of', run: orphan }];
  }
  if (awaits(object, foregroundFinalizer) && !graph.isBlocked(object.metadata.uid)) {
    return [{ object, action: 'finish the foreground deletion of', run: release }];
  }
  return [];
}

async function orphan(object: StoredObject, { client, cache }: Tools): Promise<undefined> {
  const { uid } = object.metadata;
  // A dependent that was missed here would be deleted next.
  const graph = await cache.freshGraph();
  const owner = graph.get(uid);
  if (!owner) return;
  for (const dependent of graph.dependents(owner)) {
    const ownerReferences = ownersOf(dependent).filter((reference) => reference.uid !== uid);
    await patchMetadata(client, dependent, { ownerReferences }).catch(ignoreNotFound);
  }
  await removeFinalizer(client, object, orphanFinalizer);
}

async function release(object: StoredObject, { client, cache }: Tools): Promise<undefined> {
  if ((await cache.freshGraph()).isBlocked(object.metadata.uid)) return;
  await removeFinalizer(client, object, foregroundFinalizer);
}
