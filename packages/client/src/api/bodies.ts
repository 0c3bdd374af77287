import { assertKind, clone, describeObject, isJsonObject, type KubeObject } from '@keelson/resource';

/** Copies an argument before the first `await`, so that the caller may go on changing it. */
export function snapshot(object: KubeObject): KubeObject {
  assertKind(object);
  if (!isJsonObject(object.metadata)) {
    throw new TypeError(`The ${object.kind} has no metadata. Give it at least metadata.name.`);
  }
  return clone(object);
}

/** Drops what the server sets itself, so that an object that was read can be applied. */
export function toApplyBody(object: KubeObject): KubeObject {
  const {
    managedFields,
    creationTimestamp,
    generation,
    deletionTimestamp,
    deletionGracePeriodSeconds,
    ...metadata
  } = object.metadata;
  return { ...object, metadata };
}

/** Identity and status alone: anything more would be owned, or on built-in kinds even stored. */
export function toStatusApplyBody(
  object: KubeObject & { status?: unknown },
  optimisticLock: boolean | undefined,
): KubeObject {
  const { apiVersion, kind, status } = object;
  const { name, namespace, uid } = object.metadata;
  const metadata = {
    name,
    namespace,
    uid,
    resourceVersion: optimisticLock ? versionToLock(object) : undefined,
  };
  return { apiVersion, kind, metadata, status } as KubeObject;
}

export function versionToLock(object: KubeObject): string {
  if (object.metadata.resourceVersion) return object.metadata.resourceVersion;
  throw new TypeError(
    `optimisticLock needs a resourceVersion, and ${describeObject(object)} has none. Pass the object as it was read.`,
  );
}

/**
 * The path of the first number that JSON would not carry faithfully, and that number. The server holds the bounds
 * in a CRD's schema as floats too, so with `isCrd` those pass.
 */
export function findUnsafeNumber(
  value: unknown,
  isCrd = false,
): { path: string; value: number | bigint } | undefined {
  if (typeof value === 'bigint' || (typeof value === 'number' && !isFaithful(value)))
    return { path: '', value };
  if (typeof value !== 'object' || value === null) return undefined;
  // By position, as `for…in` would make a string of each.
  if (Array.isArray(value)) {
    for (let position = 0; position < value.length; position++) {
      const found = findUnsafeNumber(value[position], isCrd);
      if (found) return { ...found, path: `[${position}]${found.path}` };
    }
    return undefined;
  }
  for (const name in value) {
    const field = (value as Record<string, unknown>)[name];
    // The server's record of owners is most of an object that was read, and holds no number.
    if (typeof field === 'string' || field === undefined || name === 'fieldsV1') continue;
    if (isCrd && Number.isFinite(field) && isSchemaBound(value, name)) continue;
    const found = findUnsafeNumber(field, isCrd);
    if (found) return { ...found, path: `.${name}${found.path}` };
  }
  return undefined;
}

function isSchemaBound(schema: object, name: string): boolean {
  const isSchema = 'type' in schema || 'x-kubernetes-int-or-string' in schema;
  return isSchema && ['maximum', 'minimum', 'multipleOf'].includes(name);
}

function isFaithful(value: number): boolean {
  const size = Math.abs(value);
  // Beyond int64 the server holds a float too, so nothing was lost in reading it.
  return size <= Number.MAX_SAFE_INTEGER || (size > 2 ** 63 && size < Infinity);
}
