import type { StoredObject } from '@keelson/resource';
import type { Namespace } from '@keelson/resource/kinds';
import type { GcTask, Tools } from './gc-task.js';
import { isCore, type Graph } from './graph.js';

const namespaceFinalizer = 'kubernetes';

/** The tasks for a terminating namespace: delete its contents, then remove its finalizer. */
export function namespaceTasks(object: StoredObject, graph: Graph): GcTask[] {
  if (!object.metadata.deletionTimestamp || !isCore(object, 'Namespace')) return [];
  const namespace = object as Namespace;
  if (!namespace.spec.finalizers?.includes(namespaceFinalizer)) return [];
  const contents = graph.contents(namespace.metadata.name);
  if (contents.length === 0) return [{ object, action: 'remove', run: finalize }];
  return contents
    .filter(({ metadata }) => !metadata.deletionTimestamp || metadata.deletionGracePeriodSeconds)
    .map((content) => ({ object: content, action: 'empty the namespace of', run: remove }));
}

async function remove(object: StoredObject, { client }: Tools): Promise<undefined> {
  // There may be no kubelet to end a pod's grace period.
  await client.delete(object, { propagationPolicy: 'Background', gracePeriodSeconds: 0 });
}

async function finalize(object: StoredObject, { client, cache }: Tools): Promise<undefined> {
  const namespace = object as Namespace;
  if ((await cache.freshGraph()).contents(namespace.metadata.name).length > 0) return;
  const finalizers = namespace.spec.finalizers?.filter((name) => name !== namespaceFinalizer);
  // The cache's copy lacks the annotations, which this would erase.
  const { metadata } = await client.get(namespace, namespace.metadata);
  if (metadata.resourceVersion !== namespace.metadata.resourceVersion) return;
  await client.subResource('finalize').update({ ...namespace, metadata, spec: { finalizers } });
}
