import type { Cache, KindCache } from '@keelson/cache';
import type { ClientSettings } from '@keelson/client';

/** The right to reconcile some keys, for as long as it lasts. */
export interface Mandate {
  covers: (key: string) => boolean;
  /** Aborts when the right is lost, and with it the passes under way. */
  readonly signal: AbortSignal;
  /** Throws once the right is lost. It runs before each write. */
  readonly assertHeld: (() => void) | undefined;
  /** Absent where nobody else can have had the right before. */
  readonly takeover?: Takeover | undefined;
}

/** The check of warm caches, which may lack the last writes of the holder before. */
export interface Takeover {
  /** Whether every cached kind, in every cluster, has been checked. */
  readonly isChecked: boolean;
  untilChecked(kindCaches: readonly KindCache[]): Promise<void>;
  /** The same cluster, where no read is answered from a kind that has yet to be checked. */
  screen(access: ClusterView): ClusterView;
}

/** A cluster's cache, and a connection that reads through it. */
export interface ClusterAccess {
  connection: ClientSettings;
  cache: Cache;
}

/** As much of a cluster as a pass uses. */
export interface ClusterView {
  connection: ClientSettings;
  cache: CacheView;
}

export type CacheView = Pick<Cache, 'backend' | 'find' | 'fieldManagers'>;
