import { setMaxListeners } from 'node:events';
import { recheck, type Informer } from '@keelson/cache';
import type { ApiServer, Logger } from '@keelson/client';
import { jitteredBackoff, sleep, toError } from '@keelson/timing';

/** The progress of a comparison with a list that was asked for after it began. */
export interface Recheck {
  /** Resolves when its first attempt has ended, to whether that succeeded. */
  tried: Promise<boolean>;
  /** Resolves when an attempt has succeeded. */
  passed: Promise<unknown>;
}

interface Waiter {
  signal: AbortSignal;
  onTried: (hasPassed: boolean) => void;
  onPassed: () => void;
}

/** Compares one cluster's informers with the server, each by itself and until it succeeds. */
export class Rechecks {
  readonly #server: ApiServer;
  readonly #log: Logger;
  readonly #waiters = new Map<Informer, Set<Waiter>>();
  readonly #closed = new AbortController();

  constructor(server: ApiServer, log: Logger) {
    this.#server = server;
    this.#log = log;
    setMaxListeners(0, this.#closed.signal);
  }

  get isBusy(): boolean {
    return [...this.#waiters.values()].some((waiters) => [...waiters].some(({ signal }) => !signal.aborted));
  }

  /** Shards arrive in bunches, and those that wait share one list. Once `signal` aborts, it may never settle. */
  begin(informer: Informer, signal: AbortSignal): Recheck {
    const waiter: Waiter = { signal, onTried: () => undefined, onPassed: () => undefined };
    const tried = new Promise<boolean>((resolve) => (waiter.onTried = resolve));
    const passed = new Promise<void>((resolve) => (waiter.onPassed = resolve));
    const others = this.#waiters.get(informer);
    if (others) others.add(waiter);
    else void this.#run(informer, new Set([waiter]));
    return { tried, passed };
  }

  close(): void {
    this.#closed.abort();
  }

  async #run(informer: Informer, waiters: Set<Waiter>): Promise<void> {
    const { signal } = this.#closed;
    this.#waiters.set(informer, waiters);
    let failures = 0;
    while (waiters.size > 0 && !signal.aborted) {
      // Whoever comes during this list needs a later one.
      const served = [...waiters];
      try {
        await recheck(informer, this.#server);
        failures = 0;
        for (const waiter of served) {
          waiters.delete(waiter);
          waiter.onPassed();
          waiter.onTried(true);
        }
      } catch (error) {
        if (failures === 0 && served.some((waiter) => !waiter.signal.aborted)) {
          this.#log.warn(
            `The cache of ${informer.describe()} cannot be checked, so the reconcilers that declare it wait. ${toError(error).message}`,
          );
        }
        for (const waiter of served) waiter.onTried(false);
        await sleep(jitteredBackoff(failures++, 100, 2000), signal).catch(() => undefined);
      }
      for (const waiter of waiters) if (waiter.signal.aborted) waiters.delete(waiter);
    }
    this.#waiters.delete(informer);
  }
}
