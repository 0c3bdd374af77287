import { describeObject, type StoredObject } from '@keelson/resource';
import { patchMetadata } from '../locked-patch.js';
import { adviseTakeover } from '../managed-fields/leftovers.js';
import { isPreviousManager, transferFields } from '../managed-fields/transfer.js';
import { writeLatest } from './latest-object.js';
import type { StatusScope } from './status-writer.js';

export function needsStatusTakeover(
  object: StoredObject,
  { definition, fieldManagers }: Pick<StatusScope, 'definition' | 'fieldManagers'>,
): boolean {
  return fieldManagers.get(object).some((manager) => isPreviousManager(manager, definition, 'status'));
}

/** Makes the status fields of the reconciler's previous field managers its own. */
export function takeOverStatus(scope: StatusScope): Promise<void> {
  return writeLatest(scope, { live: true }, async (latest) => {
    if (!needsStatusTakeover(latest, scope)) return;
    await patchMetadata(scope.client, latest, {
      managedFields: transferFields(latest, scope.definition, 'status'),
    });
  });
}

/** A manager that owns status fields which this reconciler writes has likely been replaced by it. */
export function warnOfStatusLeftovers(scope: StatusScope, written: readonly string[]): void {
  const { object, definition, fieldManagers, warnings } = scope;
  for (const { name, statusFields } of fieldManagers.get(object)) {
    if (name === definition.name) continue;
    const fields = statusFields.filter((field) => field !== 'conditions');
    const leftovers = fields.filter((field) => !written.includes(field));
    if (leftovers.length === 0 || leftovers.length === fields.length) continue;
    warnings.warn(
      `The status of ${describeObject(object)} keeps fields that this reconciler omits, because the field manager "${name}" owns them: ${leftovers.join(', ')}. ${adviseTakeover(name)}`,
      `status leftovers ${definition.name} ${name}`,
    );
  }
}
