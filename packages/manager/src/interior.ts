import { findLag } from '@keelson/cache';
import type { ApiServer, Backend } from '@keelson/client';
import type { Clusters } from './clusters.js';
import type { Component } from './components.js';
import type { Manager } from './manager.js';
import type { ManagerOptions } from './options.js';
import type { Runtime } from './runtime.js';

/** What a manager was given, from which its manifests follow. */
export interface Declarations {
  options: ManagerOptions;
  components: readonly Component[];
}

/** The parts of a manager that Keelson's other packages look at, and users do not. */
export interface Interior extends Declarations {
  clusters: Clusters;
  /** Where a test environment attaches itself, before the manager starts. */
  hooks: {
    /** Stands between the cache of the manager's own cluster and the server. */
    wrapBackend?: (backend: Backend) => Backend;
    /** Awaited once webhooks are served. */
    onWebhooks?: (url: string) => Promise<void>;
    /** Awaited once a stop has drained. */
    onDrained?: () => Promise<void>;
  };
  /** Only while it is running. */
  runtime: Runtime | undefined;
}

export const interiors = new WeakMap<Manager, () => Interior>();

export function interiorOf(manager: Manager): Interior {
  const interior = interiors.get(manager)?.();
  if (!interior) throw new TypeError('That Manager is from another copy of Keelson. Install just one.');
  return interior;
}

/** What keeps a manager from being at rest: watches that lag a fresh list, and work that is not done. `home` takes those lists. */
export async function activityOf(manager: Manager, home?: ApiServer): Promise<string[]> {
  const { runtime, clusters } = interiorOf(manager);
  if (!runtime) return [];
  // Before and after the lists: a pass that ends while they are read may have written behind them.
  const before = runtime.activity();
  if (before.length > 0) return before;
  const lags = await Promise.all(
    clusters.opened.map((each) =>
      findLag(each.cache, (each === clusters.get() ? home : undefined) ?? each.connection.server),
    ),
  );
  return [...lags.flat(), ...runtime.activity()];
}
