import type { CacheBarrier } from '@keelson/cache';

/** Work that this replica may do for a while: all of it, a leader's, or one shard's. */
export interface Assignment {
  /** Whether this key is to be reconciled. Absent for a leader whose keys are divided into shards. */
  readonly covers?: ((key: string) => boolean) | undefined;
  /** For a shard: its number, and the function that gives the number of any key's shard. */
  readonly shard?: { number: number; choose: (key: string) => number } | undefined;
  /** Whether runnables are part of the work. */
  readonly leads: boolean;
  /** Aborts when the assignment is lost, and with it the work under way. */
  readonly signal: AbortSignal;
  /** Throws once the assignment is lost. It runs before each write. */
  readonly assertHeld?: (() => void) | undefined;
  /** Absent where no other replica can have had this work before. */
  readonly barrier?: CacheBarrier | undefined;
}

/** A set of assignments. It finds a key's with one hash, however many shards it holds. */
export class Assignments {
  readonly #all = new Set<Assignment>();
  readonly #byShard = new Map<number, Assignment>();
  #chooseShard: ((key: string) => number) | undefined;

  get all(): ReadonlySet<Assignment> {
    return this.#all;
  }

  add(assignment: Assignment): void {
    const { shard } = assignment;
    this.#all.add(assignment);
    if (!shard) return;
    this.#byShard.set(shard.number, assignment);
    this.#chooseShard = shard.choose;
  }

  delete(assignment: Assignment): boolean {
    const { shard } = assignment;
    if (shard && this.#byShard.get(shard.number) === assignment) this.#byShard.delete(shard.number);
    return this.#all.delete(assignment);
  }

  find(key: string): Assignment | undefined {
    if (this.#chooseShard && this.#byShard.size > 0) return this.#byShard.get(this.#chooseShard(key));
    for (const assignment of this.#all) if (assignment.covers?.(key)) return assignment;
    return undefined;
  }
}
