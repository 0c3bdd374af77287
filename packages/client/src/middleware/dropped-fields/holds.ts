import { getField, isJsonObject } from '@keelson/resource';

export interface Comparison {
  /** Built-in kinds do not store `0`, `false` or `''`. */
  omitsZeroes: boolean;
  /** In a patch `null` asks for a removal. Elsewhere it asks for nothing. */
  nullRemoves: boolean;
  /** A list that was sent may be only some of the items. */
  mergesLists: boolean;
  /** A field that was left out is meant to go. */
  isWhole: boolean;
}

/** Whether `stored` could be the result of sending `sent`. */
export function holds(sent: unknown, stored: unknown, how: Comparison): boolean {
  if (sent === undefined) return !how.isWhole || stored === undefined;
  if (sent === null) return !how.nullRemoves || stored === undefined || stored === null;
  if (Array.isArray(sent)) return holdsList(sent, Array.isArray(stored) ? stored : [], how);
  if (!isJsonObject(sent))
    return sent === stored || (how.omitsZeroes && isZero(sent) && stored === undefined);
  const names = Object.keys(how.isWhole && isJsonObject(stored) ? { ...stored, ...sent } : sent);
  return names.every(
    (name) => name.startsWith('$') || holds(getField(sent, name), getField(stored, name), how),
  );
}

function holdsList(sent: unknown[], stored: unknown[], how: Comparison): boolean {
  if (!how.mergesLists)
    return (
      sent.length === stored.length && sent.every((item, position) => holds(item, stored[position], how))
    );
  return sent.every((item) => {
    const directive = getField(item, '$patch');
    return (
      directive === 'replace' ||
      stored.some((candidate) => holds(item, candidate, how)) !== (directive === 'delete')
    );
  });
}

function isZero(value: unknown): boolean {
  return value === 0 || value === false || value === '';
}

/** Whether a value says nothing. */
export function isBlank(value: unknown, ignore: { zeroes: boolean; nulls: boolean }): boolean {
  if (value === undefined) return true;
  if (value === null) return ignore.nulls;
  if (Array.isArray(value)) return ignore.nulls && value.length === 0;
  return isJsonObject(value)
    ? Object.values(value).every((field) => isBlank(field, ignore))
    : ignore.zeroes && isZero(value);
}
