import type { Client, Connection } from '@keelson/client';
import { patchMetadata } from '@keelson/controller';
import type { StoredObject } from '@keelson/resource';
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
export async function removeFinalizer(
  client: Client,
  object: StoredObject,
  name: string,
): Promise<undefined> {
  const finalizers = object.metadata.finalizers?.filter((other) => other !== name);
  await patchMetadata(client, object, { finalizers });
}
