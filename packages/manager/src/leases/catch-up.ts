import type { Cache, KindCache } from '@keelson/cache';
import type { Backend, GetRequest, ListRequest } from '@keelson/client';
import type { CacheView, ClusterView, Takeover } from '@keelson/controller';
import { abortable } from '@keelson/timing';
import type { Recheck, Rechecks } from './rechecks.js';

/** Keeps the work of one tenure from reading anything older than its beginning. */
export class CatchUp implements Takeover {
  readonly #unchecked = new Map<KindCache, Recheck>();

  constructor(clusters: readonly { cache: Cache; rechecks: Rechecks }[], signal: AbortSignal) {
    for (const { cache, rechecks } of clusters) {
      for (const kindCache of cache.kindCaches) {
        const checks = kindCache.informers.map((informer) => rechecks.begin(informer, signal));
        const passed = Promise.all(checks.map((check) => check.passed)).then(() =>
          this.#unchecked.delete(kindCache),
        );
        const tried = Promise.all(checks.map((check) => check.tried)).then((all) => all.every(Boolean));
        this.#unchecked.set(kindCache, { tried, passed });
      }
    }
  }

  get isChecked(): boolean {
    return this.#unchecked.size === 0;
  }

  async untilChecked(kindCaches: readonly KindCache[]): Promise<void> {
    await Promise.all(kindCaches.flatMap((kindCache) => this.#unchecked.get(kindCache)?.passed ?? []));
  }

  screen({ cache, connection }: ClusterView): ClusterView {
    const backend: Backend = {
      get: async (request) => cache.backend.get(await this.#route(cache, request)),
      list: async (request) => cache.backend.list(await this.#route(cache, request)),
      write: (request) => cache.backend.write(request),
    };
    const find: Cache['find'] = (kind) => {
      const kindCache = cache.find(kind);
      return kindCache && this.#unchecked.has(kindCache) ? undefined : kindCache;
    };
    return {
      cache: { backend, find, fieldManagers: cache.fieldManagers },
      connection: { ...connection, backend },
    };
  }

  /** Waits for the first attempt, which costs less than a request for each read. If that fails, the server answers. */
  async #route<Read extends GetRequest | ListRequest>(cache: CacheView, request: Read): Promise<Read> {
    const kindCache = request.live ? undefined : cache.find(request.resource);
    const check = kindCache && this.#unchecked.get(kindCache);
    return !check || (await abortable(check.tried, request.signal)) ? request : { ...request, live: true };
  }
}
