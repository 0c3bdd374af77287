import type { Bench } from '../bench.js';
import type { Contestant, ContestantName } from '../contestants/contestant.js';
import type { Sizes } from '../options.js';

/** One run's figures, by name. Lower is better in all of them. */
export type Figures = Record<string, number>;

export interface Workload {
  title(sizes: Sizes): string;
  /** How often a contestant runs, unless `--runs` says. */
  runs(name: ContestantName): number;
  /** Contestants that have no part in it. */
  without?: readonly ContestantName[];
  /** Whether the contestants run at the same time, which suits only figures that are not timings. */
  together?: boolean;
  /** Throws if the contestant's end state is wrong. */
  measure(bench: Bench, contestant: Contestant): Promise<Figures>;
}

/** Of each contestant that is compared. The machine's speed drifts, so only runs that are next to each other make a ratio. */
export const pairs = 5;

export const mebibyte = 2 ** 20;
