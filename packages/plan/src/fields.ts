import { withoutFarRecord } from '@keelson/controller';
import { findDifferences } from '@keelson/fields';
import { formatPath, type StoredObject } from '@keelson/resource';
import type { PlannedField } from './report.js';

/** The server keeps these, or they follow from another change. */
const unremarkable = [
  /^metadata\.(uid|creationTimestamp)\b/,
  /^metadata\.annotations\["keelson.dev\/body-hash"\]$/,
  /^metadata\.annotations\["keelson.dev\/owner-uid"\]$/,
  /^metadata\.labels\["keelson.dev\/rollout"\]$/,
  /^status\.conditions\[.*\]\.lastTransitionTime$/,
];

/** Not `keep` or `owner`, which decide whether an object is deleted. */
const bookkeeping =
  /^metadata\.(labels|annotations)\["(keelson\.dev\/(reconciler|rollout-revision|fields|dropped-(status-)?fields|image-pull-secrets)|finalizer-scope\.keelson\.dev\/.*)"\]$/;

/** Whether it is a label or an annotation that Keelson keeps for itself. */
export function isBookkeeping({ path }: PlannedField): boolean {
  return bookkeeping.test(path);
}

export function isStatus({ path }: PlannedField): boolean {
  return /^status\b/.test(path);
}

export function listChangedFields(before: StoredObject, after: StoredObject): PlannedField[] {
  return findDifferences(withoutFarRecord(before), withoutFarRecord(after))
    .map((difference) => ({ ...difference, path: formatPath('', difference.path) }))
    .filter(({ path }) => !unremarkable.some((pattern) => pattern.test(path)));
}
