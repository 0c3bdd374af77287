import { isNotFound } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import { patchMetadata, removeFinalizer, type GcTask, type Tools } from './gc-task.js';
import { awaits, foregroundFinalizer, orphanFinalizer, ownersOf, type Graph } from './graph.js';

/** For an owner that waits for its dependents to be let go, or to be gone. */
export function ownerChores(object: StoredObject, graph: Graph): GcTask[] {
  if (awaits(object, orphanFinalizer)) {
    return [{ object, action: 'orphan the dependents of', run: (tools) => orphan(object, tools) }];
  }
  if (awaits(object, foregroundFinalizer) && !graph.isBlocked(object.metadata.uid)) {
    return [{ object, action: 'finish the foreground deletion of', run: (tools) => release(object, tools) }];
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
    await patchMetadata(client, dependent, { ownerReferences }).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
  }
  await removeFinalizer(client, object, orphanFinalizer);
}

async function release(object: StoredObject, { client, cache }: Tools): Promise<undefined> {
  if ((await cache.freshGraph()).isBlocked(object.metadata.uid)) return;
  await removeFinalizer(client, object, foregroundFinalizer);
}
