import { isConflict, isNotFound } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import type { ReconcileScope } from '../reconciliation/scope.js';

const maxAttempts = 8;

/**
 * Calls `write` with the latest state of the reconciled object, and again after a conflict. It does nothing
 * once the object is gone, or its name has passed to another.
 *
 * Finalizers and conditions are lists that a reconciler shares with others. A patch under an optimistic
 * lock is right for any schema, where an apply would need the list to have merge keys.
 */
export async function writeLatest(
  { primary, statusClient }: ReconcileScope,
  object: StoredObject,
  { live }: { live: boolean },
  write: (latest: StoredObject) => Promise<unknown>,
): Promise<void> {
  const { metadata } = object;
  for (let attempt = 1; ; attempt++) {
    const cached = live || attempt > 1 ? undefined : await primary.peek(metadata);
    const latest = cached ?? (await statusClient.find(object, metadata, { live: true }));
    try {
      if (latest?.metadata.uid === metadata.uid) await write(latest);
      return;
    } catch (error) {
      if (isNotFound(error)) return;
      if (!isConflict(error) || attempt === maxAttempts) throw error;
    }
  }
}
