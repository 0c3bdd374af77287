import type { ApiServer } from '@keelson/client';
import { formatKey, formatKind, type StoredObject } from '@keelson/resource';
import { abortable, longestTimer, type Signal } from '@keelson/timing';
import { first, firstValueFrom, timeout } from 'rxjs';
import type { Cache } from './cache.js';
import type { Informer } from './informer.js';
import type { KindCache } from './kind-cache.js';

/** Resolves once the kind is watched, or is found not to be served yet. Rejects at once if the server refuses. */
export async function untilStarted(kindCache: KindCache, cache: Cache, signal?: Signal): Promise<void> {
  const { syncTimeout = 120_000 } = cache.options;
  const { state, scope } = kindCache;
  const giveUp = (): never => {
    const reason =
      'error' in state.value
        ? state.value.error.message
        : 'Raise cache.syncTimeout, or narrow it with cache.scopes.';
    throw new Error(
      `The cache of ${formatKind(scope.kind)} did not sync within ${syncTimeout} ms. ${reason}`,
    );
  };
  const decided = state.pipe(
    first(({ name }) => name !== 'syncing' && name !== 'broken', undefined),
    timeout({ first: Math.min(syncTimeout, longestTimer), with: giveUp }),
  );
  const outcome = await abortable(firstValueFrom(decided), signal);
  if (outcome?.name === 'refused') throw outcome.error;
}

/** Says, for each informer whose watch has not delivered what a fresh list shows, where it is behind. */
export async function findLag(cache: Cache, server: ApiServer): Promise<string[]> {
  const lags: string[] = [];
  for (const kindCache of cache.kindCaches) {
    const state = kindCache.state.value;
    if (state.name !== 'watching') {
      lags.push(
        `the cache of ${formatKind(kindCache.scope.kind)} is ${state.name}${'error' in state ? `: ${state.error.message}` : ''}`,
      );
      continue;
    }
    for (const informer of kindCache.informers) {
      const key = await firstDifference(informer, server);
      if (key !== undefined) lags.push(`the watch of ${informer.describe()} is behind on ${key}`);
    }
  }
  return lags;
}

/** Marks every key that a fresh list shows otherwise, so that no later read is older than this call. */
export async function recheck(informer: Informer, server: ApiServer): Promise<void> {
  if (!informer.isFilled) return;
  const { store } = informer;
  const current = await listVersions(informer, server);
  for (const key of differences(new Map(store.entries()), current)) store.markStale(key);
}

async function firstDifference(informer: Informer, server: ApiServer): Promise<string | undefined> {
  const current = await listVersions(informer, server);
  return differences(informer.store.watched, current)[0];
}

async function listVersions(informer: Informer, server: ApiServer): Promise<Map<string, string>> {
  const versions = new Map<string, string>();
  const request = { ...(await informer.listRequest()), metadataOnly: true };
  await server.listEach(request, {}, (object) =>
    versions.set(formatKey(object.metadata), formatVersion(object)),
  );
  return versions;
}

function differences(held: ReadonlyMap<string, StoredObject>, current: Map<string, string>): string[] {
  const changed = [...held].flatMap(([key, object]) =>
    current.get(key) === formatVersion(object) ? [] : key,
  );
  return [...changed, ...[...current.keys()].filter((key) => !held.has(key))];
}

function formatVersion({ metadata }: StoredObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}
