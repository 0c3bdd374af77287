import type { KubeObject, Stored } from '@keelson/resource';
import type { Client } from '../api/client.js';
import { mergeFrom } from '../patch/diff-patches.js';
import type { Mutate } from './mutate.js';
import { upsert, type CreateOrUpdateOptions, type CreateOrUpdateResult, type Write } from './upsert.js';

/**
 * Reads the object that `object` names, lets `mutate` change a copy, and stores that if it differs. When
 * there is none, `mutate` gets a copy of `object` and the result is created: so what only `object` holds
 * is written once, and what `mutate` sets is kept up.
 *
 * A changed status is written second, through `/status` where the kind has it. After a conflict or a lost
 * race to create, `mutate` runs again on a fresh read, up to 10 times by default. An `object` with a uid
 * means that very object: once it is deleted, the call throws an error that `isNotFound` recognises.
 *
 * @example
 * const { object, outcome } = await createOrUpdate(client, ConfigMap.make({ metadata: { name } }), (page) => {
 *   page.data = { ...page.data, 'index.html': html };
 * });
 */
export function createOrUpdate<T extends KubeObject>(
  client: Client,
  object: T,
  mutate: Mutate<NoInfer<T>>,
  { ...options }: CreateOrUpdateOptions = {},
): Promise<CreateOrUpdateResult<Stored<T>>> {
  const write: Write = (endpoint, _before, after) =>
    endpoint === 'main' ? client.update(after, options) : client.status().update(after, options);
  return upsert(client, object, mutate, write, options);
}

/**
 * As `createOrUpdate`, with the same defaults, but sends only what changed, as `mergeFrom` does with
 * `optimisticLock`. It needs the right to patch instead of the right to update.
 *
 * @example
 * const { outcome } = await createOrPatch(client, Website.make({ metadata: { name }, spec }), (site) => {
 *   site.spec.replicas = 3;
 * });
 */
export function createOrPatch<T extends KubeObject>(
  client: Client,
  object: T,
  mutate: Mutate<NoInfer<T>>,
  { ...options }: CreateOrUpdateOptions = {},
): Promise<CreateOrUpdateResult<Stored<T>>> {
  const write: Write = (endpoint, before, after) => {
    const patch = mergeFrom(before, { optimisticLock: true });
    return endpoint === 'main'
      ? client.patch(after, patch, options)
      : client.status().patch(after, patch, options);
  };
  return upsert(client, object, mutate, write, options);
}
