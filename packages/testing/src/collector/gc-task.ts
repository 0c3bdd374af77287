import { mergePatch, type Client, type Connection } from '@keelson/client';
import type { ObjectMeta, StoredObject } from '@keelson/resource';
import type { MetadataCache } from './metadata-cache.js';

export interface Tools {
  client: Client;
  connection: Connection;
  cache: MetadataCache;
}

/** One step of a cascade. The graph that suggested it may be stale, so `run` checks before it writes. */
export interface GcTask {
  object: StoredObject;
  /** Completes "the collector has yet to …", before the object's name. */
  action: string;
  /** What the task depends on beside the object's version. When this changes, the task is due at once. */
  inputs?: string;
  /** Called with `object`. Resolves to `'blocked'` when the cascade has to wait for someone else. */
  run(object: StoredObject, tools: Tools): Promise<'blocked' | undefined>;
}

/** Fails with a conflict if the object has changed. */
export async function patchMetadata(
  client: Client,
  object: StoredObject,
  changes: ObjectMeta,
): Promise<undefined> {
  const { resourceVersion } = object.metadata;
  await client.patch(object, mergePatch({ metadata: { ...changes, resourceVersion } }));
}

export function removeFinalizer(client: Client, object: StoredObject, finalizer: string): Promise<undefined> {
  const finalizers = object.metadata.finalizers?.filter((other) => other !== finalizer);
  return patchMetadata(client, object, { finalizers });
}
