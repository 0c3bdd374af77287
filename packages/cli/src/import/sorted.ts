import { isJsonObject } from '@keelson/resource';

/** A cluster sorts keys and a file need not, yet both must give the same output. */
export function sortedEntries<T>(object: Record<string, T>): [string, T][] {
  return Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1));
}

export function sortedJson(value: unknown): string {
  return JSON.stringify(value, (_key, field: unknown) =>
    isJsonObject(field) ? Object.fromEntries(sortedEntries(field)) : field,
  );
}
