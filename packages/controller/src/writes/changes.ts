import type { ObjectEvent } from '@keelson/cache';
import { getField, isEqual, isJsonObject, type KubeObject } from '@keelson/resource';

const serverCounters = new Set(['metadata.resourceVersion', 'metadata.generation']);
const fieldsNamed = 10;

export interface ChangedFields {
  fields: string[];
  fieldCount: number;
}

/** A place where two JSON values differ. A number in `path` is a position in a list. */
export interface Difference {
  path: (string | number)[];
  before: unknown;
  after: unknown;
}

/** Every difference, as deep as it can be named. The server's own counters do not count. */
export function findDifferences(
  before: unknown,
  after: unknown,
  path: Difference['path'] = [],
): Difference[] {
  if (isEqual(before, after) || serverCounters.has(path.join('.'))) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, position) => findDifferences(item, after[position], [...path, position]));
  if (!isJsonObject(before) || !isJsonObject(after)) return [{ path, before, after }];
  return Object.keys({ ...before, ...after }).flatMap((name) =>
    findDifferences(getField(before, name), getField(after, name), [...path, name]),
  );
}

export function changedPaths(before: unknown, after: unknown): string[][] {
  return findDifferences(before, after).map(({ path }) => path.map(String));
}

/** The first ten fields, and the number of all. Not even the keys of a Secret's data are among them. */
export function nameFields(object: KubeObject, paths: readonly string[][]): ChangedFields {
  const isSecret = object.kind === 'Secret' && object.apiVersion === 'v1';
  const fields = new Set(paths.map((path) => (isSecret && path[0] === 'data' ? 'data' : path.join('.'))));
  return { fields: [...fields].slice(0, fieldsNamed), fieldCount: fields.size };
}

export function formatFields({ fields, fieldCount }: ChangedFields): string {
  return fields.join(', ') + (fieldCount > fields.length ? ` and ${fieldCount - fields.length} more` : '');
}

export function changedFields({ previous, object }: ObjectEvent & { type: 'updated' }): ChangedFields {
  return nameFields(object, changedPaths(previous, object));
}
