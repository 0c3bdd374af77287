/** A JSON object whose fields are not known. */
export type JsonObject = Record<string, unknown>;

/** Whether `value` is an object other than null or an array. */
export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Assigns a field even if it is called `__proto__`, which is a legal key in a ConfigMap. */
export function setField(target: JsonObject, name: string, value: unknown): void {
  if (name === '__proto__') {
    Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
  } else {
    target[name] = value;
  }
}

/** Reads a field of `source` itself, never an inherited one such as `constructor`. */
export function getField(source: unknown, name: string): unknown {
  return isJsonObject(source) && Object.hasOwn(source, name) ? source[name] : undefined;
}

/** Copies JSON data, several times faster than `structuredClone`. A `Date` becomes its string, as on the wire. */
export function clone<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(clone) as T;
  const source = value as JsonObject;
  if (typeof source.toJSON === 'function') return (source.toJSON as () => T)();
  const copy = { ...source };
  for (const name in copy) {
    const field = copy[name];
    if (typeof field === 'object' && field !== null) copy[name] = clone(field);
  }
  return copy as T;
}

/** Compares JSON data. Key order does not count, and an `undefined` field is an absent one. */
export function isEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return (
      Array.isArray(b) && a.length === b.length && a.every((item, position) => isEqual(item, b[position]))
    );
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  for (const name in a) if (!isEqual(a[name], getField(b, name))) return false;
  for (const name in b) if (b[name] !== undefined && getField(a, name) === undefined) return false;
  return true;
}
