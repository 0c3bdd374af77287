import type { Client, Logger } from '@keelson/client';

export interface RunnableContext {
  /** The manager's client. */
  readonly client: Client;
  readonly log: Logger;
  /** Aborts when it is time to stop. */
  readonly signal: AbortSignal;
}

/**
 * Any other work that lives as long as the manager. It starts once the caches are synced.
 *
 * @example
 * manager.add({ name: 'poller', run: async ({ signal }) => { while (!signal.aborted) await poll(signal); } });
 */
export interface Runnable {
  /** For logs and errors. */
  readonly name?: string;
  /** May return early when its work is done. A throw stops the manager, unless `signal` has aborted. */
  run(context: RunnableContext): Promise<void>;
}
