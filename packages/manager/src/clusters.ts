import { assertCacheOptions, Cache } from '@keelson/cache';
import {
  ApiClient,
  openConnection,
  type Backend,
  type Client,
  type ConnectionHooks,
  type Logger,
} from '@keelson/client';
import type { ClusterAccess } from '@keelson/controller';
import { Rechecks } from './leases/rechecks.js';
import type { ClusterOptions } from './options.js';

export interface OpenCluster extends ClusterAccess {
  /** Absent for the manager's own. */
  name: string | undefined;
  client: Client;
  rechecks: Rechecks;
}

/** The manager's own cluster and those that were added, each opened on first use. */
export class Clusters {
  readonly #options = new Map<string | undefined, ClusterOptions>();
  readonly #open = new Map<string | undefined, OpenCluster>();
  readonly #log: Logger;
  readonly #hooks: ConnectionHooks;
  readonly #wrapHome: (backend: Backend) => Backend;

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
      const rechecks = new Rechecks(direct.server, log);
      cluster = { name, cache, connection, client: new ApiClient(connection), rechecks };
      this.#open.set(name, cluster);
    }
    return cluster;
  };

  close(): void {
    for (const { connection, rechecks } of this.#open.values()) {
      rechecks.close();
      connection.server.transport.close();
    }
  }
}
