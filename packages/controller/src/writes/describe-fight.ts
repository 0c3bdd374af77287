import type { StoredObject } from '@keelson/resource';
import { listOwnedPaths, startsWith, toOwnedPath } from '../managed-fields/field-set.js';
import { changedPaths, formatFields, nameFields } from './changes.js';

const sameNameAdvice =
  'If two operators reconcile this kind under one name, give each reconciler its own "name".';

export function describeRecreation(subject: string): string {
  return `${subject} is deleted each time that it is created. ${sameNameAdvice}`;
}

/** Only an object with the reconciler's name in its label is pruned, so whoever creates it uses that name. */
export function describePrune(subject: string, name: string): string {
  return `${subject} is created again under the name "${name}" each time that it is pruned. ${sameNameAdvice}`;
}

/**
 * Returns `undefined` if none of the fields that `isWanted` accepts changed between the two states. `managers`
 * are the suspects where `before` came from the cache, and so does not say who owned the fields.
 */
export function describeRepair(
  subject: string,
  { before, after, managers }: { before: StoredObject; after: StoredObject; managers: readonly string[] },
  ownManagers: readonly string[],
  isWanted: (path: string[]) => boolean,
): string | undefined {
  const paths = changedPaths(before, after).filter((path) => path[1] !== 'managedFields' && isWanted(path));
  if (paths.length === 0) return undefined;
  const owners = before.metadata.managedFields ? findOwners(before, paths) : managers;
  const others = owners.filter((name) => !ownManagers.includes(name));
  const advice =
    others.length > 0
      ? 'Stop one of the two from setting it: leave it out of the body, or list it in createOnly.'
      : sameNameAdvice;
  const culprit = formatManagers(others.length > 0 ? others : owners);
  return `${culprit} keeps changing ${formatFields(nameFields(after, paths))} of ${subject}. ${advice}`;
}

function findOwners(object: StoredObject, paths: readonly string[][]): string[] {
  const entries = (object.metadata.managedFields ?? []).map((entry) => ({
    ...entry,
    owned: listOwnedPaths(entry),
  }));
  const known = entries.flatMap(({ owned }) => owned);
  const contested = paths.map((path) => toOwnedPath(object, path, known));
  const owners = entries.filter(({ owned }) =>
    owned.some((path) => contested.some((other) => startsWith(path, other) || startsWith(other, path))),
  );
  return owners.map(({ manager = '' }) => manager);
}

/** The server does not record who removed a field, or deleted an object. */
function formatManagers(names: readonly string[]): string {
  const quoted = [...new Set(names)].map((name) => JSON.stringify(name));
  return quoted.length > 0 ? `the field manager ${quoted.join(' or ')}` : 'someone';
}
