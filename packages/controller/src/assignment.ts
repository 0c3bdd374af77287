import type { CacheBarrier } from '@keelson/cache';

/** Work that this replica may do for a while: all of it, a leader's, or one shard's. */
export interface Assignment {
  /** Whether this key is to be reconciled. Absent for a leader whose keys are divided into shards. */
  readonly covers?: ((key: string) => boolean) | undefined;
  /** Whether runnables are part of the work. */
  readonly leads: boolean;
  /** Aborts when the assignment is lost, and with it the work under way. */
  readonly signal: AbortSignal;
  /** Throws once the assignment is lost. It runs before each write. */
  readonly assertHeld?: (() => void) | undefined;
  /** Absent where no other replica can have had this work before. */
  readonly barrier?: CacheBarrier | undefined;
}
