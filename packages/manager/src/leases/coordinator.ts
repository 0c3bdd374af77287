import type { Poller } from '@keelson/timing';
import type { LeaseContext } from './lease-table.js';
import type { Tenure } from './tenure.js';

/** Decides, with the other replicas, what this one works on. */
export interface Coordinator {
  /** Resolves once it takes part, whether or not it holds anything yet. Rejects if it cannot. */
  start(): Promise<void>;
  /** Drains what it holds, and releases it. */
  stop(): Promise<void>;
}

/** Ends a tenure's work. Resolves to false when some of it has outrun its time, and is still running. */
export type Drain = () => Promise<boolean>;

/** Starts the work that a tenure allows. */
export type Serve = (tenure: Tenure) => Drain;

/** A tenure, and the work under it. */
export interface Term {
  tenure: Tenure;
  drain: Drain;
}

/** A release lets the next holder begin at once, so it is only for work that has ended. */
export async function endTerm({ tenure, drain }: Term): Promise<void> {
  if (await drain()) await tenure.release();
  else tenure.abandon();
}

export function startPolling(
  poller: Poller,
  step: () => Promise<number>,
  { log, retryPeriod }: LeaseContext,
): void {
  poller.start(step, retryPeriod, (error) =>
    log.warn(`A Lease could not be taken, and is tried again. ${error.message}`),
  );
}
