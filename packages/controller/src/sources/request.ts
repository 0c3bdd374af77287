import type { InformerEvent } from '@keelson/cache';
import type { ObjectKey } from '@keelson/resource';

/** Why a key is queued when no object has changed. */
export type RequestReason = 'resync' | 'retry' | 'requeue_after';

/** Asks for a reconcile of one key. Without an event or a reason, it came from a user's Observable. */
export interface ReconcileRequest {
  key: ObjectKey;
  event?: InformerEvent | undefined;
  reason?: RequestReason | undefined;
}
