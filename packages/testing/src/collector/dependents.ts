import { patchMetadata } from '@keelson/controller';
import { KindNotFoundError, type DeleteOptions } from '@keelson/client';
import type { OwnerReference, StoredObject } from '@keelson/resource';
import type { GcTask, Tools } from './gc-task.js';
import { awaits, foregroundFinalizer, orphanFinalizer, ownersOf, type Graph } from './graph.js';
import type { MetadataCache } from './metadata-cache.js';

/** `waiting`: the owner is being deleted in the foreground. `unknown`: the server cannot say. */
type Standing = 'present' | 'waiting' | 'absent' | 'unknown';

/** The tasks for a dependent whose owner seems to be gone, or is being deleted in the foreground. */
export function dependentTasks(object: StoredObject, graph: Graph, cache: MetadataCache): GcTask[] {
  if (object.metadata.deletionTimestamp) return [];
  const references = ownersOf(object);
  const standings = references.map((reference) => standingOf(graph.owner(object, reference)));
  if (standings.every((standing) => standing === 'present')) return [];
  const known = references.map((reference) => [cache.watches(reference), cache.departed.has(reference.uid)]);
  return [{ object, action: 'collect', inputs: [standings, known].join(), run: collect }];
}

async function collect(object: StoredObject, tools: Tools): Promise<'blocked' | undefined> {
  const { client, cache } = tools;
  const references = ownersOf(object);
  const standings = await Promise.all(references.map((reference) => askServer(object, reference, tools)));
  if (standings.includes('unknown')) return 'blocked';

  const setOwners = (ownerReferences: OwnerReference[]): Promise<undefined> =>
    patchMetadata(client, object, { ownerReferences }).then(() => undefined);
  const kept = references.filter((_, position) => standings[position] === 'present');
  if (kept.length === references.length) {
    // All owners exist. If a fresh graph still lacks one, no watch will show that owner, so the task is blocked.
    const graph = await cache.freshGraph();
    const unseen = references.filter((reference) => !graph.owner(object, reference));
    const answers = await Promise.all(unseen.map((reference) => askServer(object, reference, tools)));
    return unseen.length > 0 && answers.every((answer) => answer === 'present') ? 'blocked' : undefined;
  }
  if (kept.length > 0) return setOwners(kept);

  const { uid, resourceVersion } = object.metadata;
  const dependents = standings.includes('waiting') ? await dependentsOf(uid, cache) : [];
  const mayBeCycle = dependents.some((dependent) => awaits(dependent, foregroundFinalizer));
  if (mayBeCycle && references.some(({ blockOwnerDeletion }) => blockOwnerDeletion)) {
    return setOwners(references.map((reference) => ({ ...reference, blockOwnerDeletion: false })));
  }
  // With the version, an object that was orphaned or adopted in the meantime is safe.
  await client.delete(object, {
    propagationPolicy: dependents.length > 0 ? 'Foreground' : ownPolicyOf(object),
    preconditions: { uid, resourceVersion },
  });
  return undefined;
}

async function askServer(object: StoredObject, reference: OwnerReference, tools: Tools): Promise<Standing> {
  const { connection, cache } = tools;
  const { apiVersion, kind, name, uid } = reference;
  try {
    const resource = await connection.discovery.resolve({ apiVersion, kind });
    const namespace = resource.namespaced ? object.metadata.namespace : undefined;
    // Kubernetes never collects a cluster-scoped object that names a namespaced owner.
    if (resource.namespaced && !namespace) return 'unknown';
    const owner = await connection.backend.get({
      resource,
      namespace,
      name,
      optional: true,
      metadataOnly: true,
    });
    return standingOf(owner?.metadata.uid === uid ? owner : undefined);
  } catch (error) {
    if (error instanceof KindNotFoundError) return cache.departed.has(uid) ? 'absent' : 'unknown';
    if (cache.isUnreadable(reference)) return 'unknown';
    throw error;
  }
}

function standingOf(owner: StoredObject | undefined): Standing {
  if (!owner) return 'absent';
  return awaits(owner, foregroundFinalizer) ? 'waiting' : 'present';
}

async function dependentsOf(uid: string, cache: MetadataCache): Promise<StoredObject[]> {
  const graph = await cache.freshGraph();
  const owner = graph.get(uid);
  return owner ? graph.dependents(owner) : [];
}

function ownPolicyOf({ metadata: { finalizers = [] } }: StoredObject): DeleteOptions['propagationPolicy'] {
  if (finalizers.includes(orphanFinalizer)) return 'Orphan';
  return finalizers.includes(foregroundFinalizer) ? 'Foreground' : 'Background';
}
