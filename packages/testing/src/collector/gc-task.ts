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
  /** What else it depends on, beside the object's version. A change makes it due at once. */
  inputs?: string;
  /** `'blocked'` when it is someone else's move. */
  run(tools: Tools): Promise<'blocked' | undefined>;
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
