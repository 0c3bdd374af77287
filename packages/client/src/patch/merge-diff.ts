import { getField, isEqual, isJsonObject, setField, type JsonObject } from '@keelson/resource';

/** The JSON merge patch (RFC 7386) from `before` to `after`, or `undefined` when they agree. */
export function mergeDiff(before: JsonObject, after: JsonObject): JsonObject | undefined {
  const patch: JsonObject = {};
  for (const name of fieldNames(before, after)) {
    const change = diffValue(getField(before, name), getField(after, name));
    if (change !== undefined) setField(patch, name, change);
  }
  return unlessEmpty(patch);
}

/** What a patch holds for one field: `undefined` to leave it, `null` to remove it. */
export function diffValue(before: unknown, after: unknown): unknown {
  if (isJsonObject(before) && isJsonObject(after)) return mergeDiff(before, after);
  if (isEqual(before, after)) return undefined;
  if (before === undefined && after === null) return undefined;
  return isJsonObject(after) ? (mergeDiff({}, after) ?? {}) : (after ?? null);
}

/** The path of the first null that is new in `after`. Lists are sent whole, so their nulls survive. */
export function findNewNull(before: unknown, after: JsonObject): string | undefined {
  for (const [name, value] of Object.entries(after)) {
    if (value === null && getField(before, name) !== null) return name;
    const path = isJsonObject(value) ? findNewNull(getField(before, name), value) : undefined;
    if (path !== undefined) return `${name}.${path}`;
  }
  return undefined;
}

export function fieldNames(before: JsonObject, after: JsonObject): Set<string> {
  return new Set([...Object.keys(before), ...Object.keys(after)]);
}

export function unlessEmpty(patch: JsonObject): JsonObject | undefined {
  return Object.keys(patch).length > 0 ? patch : undefined;
}
