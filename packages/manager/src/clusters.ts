import { assertCacheOptions, Cache, recheck } from '@keelson/cache';
import {
  ApiClient,
  jitteredBackoff,
  openConnection,
  sleep,
  toError,
  type Backend,
  type Client,
  type ConnectionHooks,
  type Logger,
} from '@keelson/client';
import type { ClusterAccess } from '@keelson/controller';
import type { ClusterOptions } from './options.js';

export interface OpenCluster extends ClusterAccess {
  /** Absent for the manager's own. */
  name: string | undefined;
  client: Client;
}

/** The manager's own cluster and those that were added, each opened on first use. */
export class Clusters {
  readonly #options = new Map<string | undefined, ClusterOptions>();
  readonly #open = new Map<string | undefined, OpenCluster>();
  readonly #log: Logger;
  readonly #hooks: ConnectionHooks;
  readonly #wrapHome: (backend: Backend) => Backend;
  #queuedCatchUp: Promise<void> | undefined;
  #runningCatchUp: Promise<unknown> = Promise.resolve();

  constructor(
    home: ClusterOptions,
    log: Logger,
    hooks: ConnectionHooks,
    wrapHome: (backend: Backend) => Backend,
  ) {
    this.#wrapHome = wrapHome;
    this.#options.set(undefined, home);
    this.#log = log;
    this.#hooks = hooks;
  }

  get opened(): OpenCluster[] {
    return [...this.#open.values()];
  }

  add(name: string, options: ClusterOptions): void {
    if (typeof name !== 'string' || name === '')
      throw new TypeError('addCluster() needs a name, by which reconcilers refer to the cluster.');
    if (this.#options.has(name))
      throw new Error(`The manager has a cluster named "${name}" already. Choose another name.`);
    assertCacheOptions(options.cache ?? {});
    this.#options.set(name, options);
  }

  /** Without a name, the manager's own. */
  readonly get = (name?: string): OpenCluster => {
    const options = this.#options.get(name);
    if (!options)
      throw new Error(
        `The manager has no cluster named "${name ?? ''}". Call manager.addCluster() before it is needed.`,
      );
    let cluster = this.#open.get(name);
    if (!cluster) {
      const log = name === undefined ? this.#log : this.#log.child({ cluster: name });
      const direct = openConnection({ ...options, log }, this.#hooks);
      if (name === undefined) direct.backend = this.#wrapHome(direct.backend);
      const cache = new Cache(direct, log, options.cache);
      const connection = { ...direct, backend: cache.backend };
      this.#open.set(name, (cluster = { name, cache, connection, client: new ApiClient(connection) }));
    }
    return cluster;
  };

  /** Resolves when no cached read can be older than what another replica wrote before this call. */
  async catchUp(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        await this.#recheck();
        return;
      } catch (error) {
        if (failures === 0)
          this.#log.warn(`The cache cannot be checked, so the work waits. ${toError(error).message}`);
        await sleep(jitteredBackoff(failures, 100, 2000), signal).catch(() => undefined);
      }
    }
  }

  close(): void {
    for (const { connection } of this.#open.values()) connection.server.transport.close();
  }

  /** Shards arrive in bunches, and those that wait share one check. */
  #recheck(): Promise<void> {
    return (this.#queuedCatchUp ??= this.#runningCatchUp.then(async () => {
      this.#queuedCatchUp = undefined;
      const { cache, connection } = this.get();
      const running = recheck(cache, connection.server);
      this.#runningCatchUp = running.catch(() => undefined);
      await running;
    }));
  }
}
