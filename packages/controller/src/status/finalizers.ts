import { addAdvice, ApiError, isInvalid, type Client } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import type { ReconcileScope } from '../reconciliation/scope.js';
import { patchMetadata } from '../writes/locked-patch.js';
import { writeLatest } from './write-latest.js';

/** Does nothing once the deletion has begun, as the server then takes no new finalizer. */
export function addFinalizer(scope: ReconcileScope, object: StoredObject, finalizer: string): Promise<void> {
  return writeLatest(scope, object, { live: false }, async (latest) => {
    const { finalizers = [], deletionTimestamp } = latest.metadata;
    if (deletionTimestamp || finalizers.includes(finalizer)) return;
    const purpose = `add the finalizer ${finalizer}`;
    await setFinalizers(scope.statusClient, latest, [...finalizers, finalizer], purpose);
  });
}

export function removeFinalizer(
  scope: ReconcileScope,
  object: StoredObject,
  finalizer: string,
): Promise<void> {
  return writeLatest(scope, object, { live: false }, async (latest) => {
    const { finalizers = [] } = latest.metadata;
    if (!finalizers.includes(finalizer)) return;
    const others = finalizers.filter((other) => other !== finalizer);
    await setFinalizers(scope.statusClient, latest, others, `remove the finalizer ${finalizer}`);
  });
}

async function setFinalizers(
  client: Client,
  latest: StoredObject,
  finalizers: string[],
  purpose: string,
): Promise<void> {
  try {
    await patchMetadata(client, latest, { finalizers });
  } catch (error) {
    if (!(error instanceof ApiError && (isInvalid(error) || error.message.includes('denied')))) throw error;
    throw addAdvice(
      error,
      `This write was only to ${purpose}, but validators judge the whole object on every update. Have the validator admit an update that leaves the spec unchanged, or correct the object.`,
    );
  }
}
