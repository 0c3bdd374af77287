import type { GetRequest, ListRequest, Middleware } from '@keelson/client';
import { abortable } from '@keelson/timing';
import type { Cache } from './cache.js';
import type { Informer } from './informer.js';
import type { KindCache } from './kind-cache.js';

interface Check {
  /** Resolves when the first attempt has ended, to whether it succeeded. */
  firstAttempt: Promise<boolean>;
  /** Resolves when an attempt has succeeded, or the barrier is no longer needed. */
  done: Promise<unknown>;
}

/**
 * Keeps the work under a new Lease from reading anything older than that Lease. A standby's caches are warm,
 * but may lack the last writes of the previous holder, so each informer is first compared with a fresh list.
 */
export class CacheBarrier {
  readonly #unchecked = new Map<KindCache, Check>();

  /** `signal` ends the attempts. The kinds that are unchecked by then stay so. */
  constructor(caches: readonly Cache[], signal: AbortSignal) {
    for (const kindCache of caches.flatMap(({ kindCaches }) => kindCaches)) {
      const check = async (informer: Informer): Promise<boolean> => {
        const isChecked = await informer.recheck();
        if (isChecked || !kindCache.isTenant(informer)) return isChecked;
        // The other tenants need not wait: this one's store answers nothing until it has a new list.
        informer.relist();
        return true;
      };
      const attempts = kindCache.informers.map((informer) => ({ informer, first: check(informer) }));
      const retries = attempts.map(async ({ informer, first }) => {
        let isChecked = await first;
        while (!isChecked && !signal.aborted) isChecked = await informer.retryRecheck();
        return isChecked;
      });
      this.#unchecked.set(kindCache, {
        firstAttempt: allSucceed(attempts.map(({ first }) => first)),
        done: allSucceed(retries).then((isChecked) => isChecked && this.#unchecked.delete(kindCache)),
      });
    }
  }

  /** Whether every cached kind, in every cluster, has been checked. */
  get isOpen(): boolean {
    return this.#unchecked.size === 0;
  }

  isChecked(kindCache: KindCache): boolean {
    return !this.#unchecked.has(kindCache);
  }

  async untilChecked(kindCaches: readonly KindCache[]): Promise<void> {
    await Promise.all(kindCaches.flatMap((kindCache) => this.#unchecked.get(kindCache)?.done ?? []));
  }

  /** A read waits for the first attempt, which costs less than a request for each read. If that fails, the read is live. */
  middlewareFor(cache: Cache): Middleware | undefined {
    if (this.isOpen) return undefined;
    const route = async <Read extends GetRequest | ListRequest>(request: Read): Promise<Read> => {
      const kindCache = request.live ? undefined : cache.find(request.resource);
      const check = kindCache && this.#unchecked.get(kindCache);
      const mayUseCache = !check || (await abortable(check.firstAttempt, request.signal));
      return mayUseCache ? request : { ...request, live: true };
    };
    return {
      get: async (next, request) => next.get(await route(request)),
      list: async (next, request) => next.list(await route(request)),
    };
  }
}

async function allSucceed(attempts: Promise<boolean>[]): Promise<boolean> {
  return (await Promise.all(attempts)).every(Boolean);
}
