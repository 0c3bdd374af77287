import type { ObjectEvent } from '@keelson/cache';
import { getField, isEqual, isJsonObject, type KubeObject } from '@keelson/resource';

const serverCounters = new Set(['metadata.resourceVersion', 'metadata.generation']);

export function changedPaths(before: unknown, after: unknown, path: string[] = []): string[][] {
  if (isEqual(before, after) || serverCounters.has(path.join('.'))) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, position) =>
      changedPaths(item, after[position], [...path, String(position)]),
    );
  }
  if (!isJsonObject(before) || !isJsonObject(after)) return [path];
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...names].flatMap((name) =>
    changedPaths(getField(before, name), getField(after, name), [...path, name]),
  );
}

/** The first ten of these paths, to show to people. Not even the keys of a Secret's data are among them. */
export function formatChangedPaths(object: KubeObject, paths: readonly string[][]): string[] {
  const isSecret = object.kind === 'Secret' && object.apiVersion === 'v1';
  const fields = paths.map((path) => (isSecret && path[0] === 'data' ? 'data' : path.join('.')));
  return [...new Set(fields)].slice(0, 10);
}

export function changedFields({ previous, object }: ObjectEvent & { type: 'updated' }): string[] {
  return formatChangedPaths(object, changedPaths(previous, object));
}
