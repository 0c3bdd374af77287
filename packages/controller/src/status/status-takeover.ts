import { describeObject, type StoredObject } from '@keelson/resource';
import { adviseTakeover } from '../managed-fields/leftovers.js';
import { isPreviousManager, listPreviousEntries, transferFields } from '../managed-fields/transfer.js';
import type { ReconcileScope } from '../reconciliation/scope.js';
import { patchMetadata } from '../writes/locked-patch.js';
import { writeLatest } from './write-latest.js';

export function needsStatusTakeover({ definition, cache }: ReconcileScope, object: StoredObject): boolean {
  return cache.fieldManagers.get(object).some((manager) => isPreviousManager(manager, definition, 'status'));
}

/** Makes the status fields of the reconciler's previous field managers its own. */
export function takeOverStatus(scope: ReconcileScope, object: StoredObject): Promise<void> {
  return writeLatest(scope, object, { live: true }, async (latest) => {
    const previous = listPreviousEntries(latest, scope.definition, 'status');
    if (previous.length === 0) return;
    const owner = { manager: scope.definition.name, subresource: 'status', apiVersion: latest.apiVersion };
    await patchMetadata(scope.statusClient, latest, {
      managedFields: transferFields(latest, previous, owner),
    });
  });
}

/** Warns of another manager that owns some of the `written` status fields, and has others that will stay. */
export function warnOfStatusLeftovers(
  { definition, cache, settings }: ReconcileScope,
  object: StoredObject,
  written: readonly string[],
): void {
  for (const { name, statusFields } of cache.fieldManagers.get(object)) {
    if (name === definition.name || name === definition.statusFieldManager) continue;
    const fields = statusFields.filter((field) => field !== 'conditions');
    const leftovers = fields.filter((field) => !written.includes(field));
    if (leftovers.length === 0 || leftovers.length === fields.length) continue;
    settings.connection.warnings.warn(
      `The status of ${describeObject(object)} keeps fields that this reconciler omits, because the field manager "${name}" owns them: ${leftovers.join(', ')}. ${adviseTakeover(name)}`,
      `status leftovers ${definition.name} ${name}`,
    );
  }
}
