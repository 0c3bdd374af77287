import { findDifferences } from '@keelson/fields';
import { formatPath } from '@keelson/resource';

/** Masked objects by their masked names, as in `ConfigMap <namespace>/web-*`. */
export type EndState = Map<string, unknown>;

export const externalStateId = 'the external state';

/** Gives objects of one masked name a number each, in an order that does not depend on the run. */
export function numberAlike<T extends { id: string; masked: unknown }>(entries: readonly T[]): T[] {
  const counts = new Map<string, number>();
  const sorted = entries
    .map((entry) => ({ entry, text: JSON.stringify(entry.masked) }))
    .sort((a, b) => a.text.localeCompare(b.text));
  return sorted.map(({ entry }) => {
    const count = (counts.get(entry.id) ?? 0) + 1;
    counts.set(entry.id, count);
    return count === 1 ? entry : { ...entry, id: `${entry.id} (number ${count})` };
  });
}

/** One line for each way in which `actual` departs from `expected`. */
export function differences(expected: EndState, actual: EndState): string[] {
  const show = (value: unknown): string =>
    value === undefined ? 'absent' : JSON.stringify(value).slice(0, 200);
  return [...new Set([...expected.keys(), ...actual.keys()])].sort().flatMap((id) => {
    if (!actual.has(id)) return `${id} is missing`;
    if (!expected.has(id)) return `${id} should not exist`;
    return findDifferences(expected.get(id), actual.get(id)).map(
      ({ path, before, after }) =>
        `${id}: ${formatPath('', path) || 'it'} is ${show(after)}, and should be ${show(before)}`,
    );
  });
}
