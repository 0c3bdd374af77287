/** What the harness tells an operator, as JSON in `BENCH_SETTINGS`. */
export interface Settings {
  /** The only namespace that it caches. */
  namespace: string;
  /**
   * `converge` writes a ConfigMap and a status for each Widget. `sync` only counts reconciles.
   * `backlog` writes the status of a Widget that was edited, and waits `reconcileMs` for any other.
   * `website` also writes a Deployment, a Service and conditions.
   */
  mode: 'converge' | 'website' | 'sync' | 'backlog';
  workers: number;
  reconcileMs?: number;
  resyncMs?: number;
  /** A measurement inside Node.js that costs CPU, and so is on only where a row needs it. */
  observe?: 'event-loop' | 'timers';
  /** For Keelson: writes through the client as the Go operator does, and not with `own`, `prune` and `setStatus`. */
  client?: boolean;
  /** For controller-runtime: writes with apply configurations. */
  apply?: boolean;
  /** For Keelson: the name of its shards, whose cache is partitioned. */
  shards?: string;
  /** For controller-runtime. */
  priorityQueue?: boolean;
}

export function readSettings(): Settings {
  const json = process.env.BENCH_SETTINGS;
  if (!json) throw new Error('BENCH_SETTINGS is not set. Start this operator with `npm run bench`.');
  return JSON.parse(json) as Settings;
}
