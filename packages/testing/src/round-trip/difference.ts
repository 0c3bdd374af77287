import { formatPath, getField, isEqual, isJsonObject } from '@keelson/resource';

export interface Difference {
  path: string;
  /** Both are written for a message. */
  before: string;
  after: string;
}

const show = (value: unknown): string => (value === undefined ? 'absent' : JSON.stringify(value));

function partsOf(before: unknown, after: unknown): [string | number, unknown, unknown][] {
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.map((item, position) => [position, item, after[position]]);
  }
  if (!isJsonObject(before) || !isJsonObject(after)) return [];
  return Object.keys({ ...before, ...after }).map((name) => [
    name,
    getField(before, name),
    getField(after, name),
  ]);
}

/** The first place where two JSON values differ, as deep as it can be named. */
export function firstDifference(before: unknown, after: unknown, path = ''): Difference | undefined {
  if (isEqual(before, after)) return undefined;
  for (const [step, old, now] of partsOf(before, after)) {
    const found = firstDifference(old, now, path ? formatPath(path, [step]) : String(step));
    if (found) return found;
  }
  return { path, before: show(before), after: show(after) };
}
