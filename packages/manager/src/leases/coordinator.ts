import type { Stepper } from '@keelson/client';
import type { LeaseContext } from './lease-table.js';
import type { Tenure } from './tenure.js';

/** Decides, with the other replicas, what this one works on. */
export interface Coordinator {
  /** Resolves once it takes part, whether or not it holds anything yet. Rejects if it cannot. */
  start(): Promise<void>;
  /** Drains what it holds, and releases it. */
  stop(): Promise<void>;
}

/** Starts the work that a tenure allows. The function that it returns drains that work. */
export type Serve = (tenure: Tenure) => () => Promise<void>;

export function keepStepping(
  stepper: Stepper,
  step: () => Promise<number>,
  { log, retryPeriod }: LeaseContext,
): void {
  stepper.start(step, retryPeriod, (error) =>
    log.warn(`A Lease could not be taken, and is tried again. ${error.message}`),
  );
}
