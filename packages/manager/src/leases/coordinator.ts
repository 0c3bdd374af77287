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
