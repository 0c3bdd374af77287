import type { Cache } from '@keelson/cache';
import type { ClientSettings } from '@keelson/client';

/** The right to reconcile some keys, for as long as it lasts. */
export interface Mandate {
  covers: (key: string) => boolean;
  /** Aborts when the right is lost, and with it the passes under way. */
  readonly signal: AbortSignal;
  /** Throws once the right is lost. It runs before each write. */
  readonly assertHeld: (() => void) | undefined;
}

/** A cluster's cache, and a connection that reads through it. */
export interface ClusterAccess {
  connection: ClientSettings;
  cache: Cache;
}
