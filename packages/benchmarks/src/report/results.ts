import type { ContestantName } from '../contestants/contestant.js';
import type { WorkloadName } from '../options.js';
import type { Figures } from '../workloads/workload.js';
import { median } from './statistics.js';

/** `go` is controller-runtime with its priority queue on or off, whichever did better in that figure. */
export type Column = ContestantName | 'go';

type Samples = Partial<Record<ContestantName, number[]>>;

export class Results {
  /** By workload, figure and contestant. */
  readonly samples: Partial<Record<WorkloadName, Record<string, Samples>>> = {};

  add(workload: WorkloadName, contestant: ContestantName, figures: Figures): void {
    for (const [figure, value] of Object.entries(figures)) {
      if (!Number.isFinite(value)) throw new Error(`"${figure}" could not be read: it came out as ${value}.`);
      (((this.samples[workload] ??= {})[figure] ??= {})[contestant] ??= []).push(value);
    }
  }

  /** NaN, which spreads through any ratio, if it was not run. */
  median(workload: WorkloadName, figure: string, column: Column): number {
    if (column !== 'go') return median(this.#valuesOf(workload, figure, column));
    const both = [this.median(workload, figure, 'go-priority'), this.median(workload, figure, 'go-fifo')];
    return both.filter(Number.isFinite).sort((a, b) => a - b)[0] ?? NaN;
  }

  worst(workload: WorkloadName, figure: string, contestant: ContestantName): number {
    return this.#valuesOf(workload, figure, contestant).toSorted((a, b) => b - a)[0] ?? NaN;
  }

  #valuesOf(workload: WorkloadName, figure: string, contestant: ContestantName): number[] {
    const figures = this.samples[workload];
    // Otherwise a misspelt figure would drop its target in silence.
    if (figures && !(figure in figures) && Object.values(figures).some((samples) => samples.keelson)) {
      throw new Error(`The workload ${workload} has no figure "${figure}". Correct the name in the targets.`);
    }
    return figures?.[figure]?.[contestant] ?? [];
  }
}
