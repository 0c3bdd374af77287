import { ApiClient, isServed, type Connection } from '@keelson/client';
import { formatKind, isOptional } from '@keelson/resource';
import type { Cache } from './cache.js';
import type { Informer } from './informer.js';

/** For tests: says where each informer's watch is behind a fresh list, which is read over `connection`. */
export async function findLag(cache: Cache, connection: Connection): Promise<string[]> {
  const lags: string[] = [];
  const listInformers = (): Informer[] => cache.kindCaches.flatMap(({ informers }) => informers);
  const watching: Informer[] = [];
  const compared = new Set(listInformers());
  for (const kindCache of cache.kindCaches) {
    const state = kindCache.state.value;
    const { kind } = kindCache.scope;
    if (isOptional(kind) && !(await isServed(new ApiClient({ connection }), kind))) {
      if (state.name !== 'waiting') lags.push(`the cache has yet to see that ${formatKind(kind)} has gone`);
      continue;
    }
    // It counts as absent until someone acts, so the operator is at rest.
    const isUnread = state.name === 'broken' && !kindCache.informers.every(({ isFilled }) => isFilled);
    if (isOptional(kind) && (state.name === 'refused' || isUnread)) continue;
    if (state.name !== 'watching') {
      const reason = 'error' in state ? `: ${state.error.message}` : '';
      lags.push(`the cache of ${formatKind(kind)} is ${state.name}${reason}`);
      continue;
    }
    for (const informer of kindCache.informers) {
      const { name } = informer.state.value;
      // A tenant that has no rights waits for someone to act, so the operator counts as at rest.
      if (name === 'refused') continue;
      if (name === 'watching') watching.push(informer);
      else lags.push(`the cache of ${informer.describe()} is ${name}`);
    }
  }
  const behind = await Promise.all(
    watching.map(async (informer) => {
      const [key] = await informer.findDifferences(() => informer.store.watched, connection);
      return key === undefined ? [] : `the watch of ${informer.describe()} is behind on ${key}`;
    }),
  );
  lags.push(...behind.flat());
  // A namespace may have joined, or an object been tracked, while the lists were read.
  const begun = listInformers().filter((informer) => !compared.has(informer));
  return [...lags, ...begun.map((informer) => `the watch of ${informer.describe()} began just now`)];
}
