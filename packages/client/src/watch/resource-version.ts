import { isEqual, type StoredObject } from '@keelson/resource';

/** Aggregated servers may use opaque versions, which have no order. */
export function isOrdered(version: string): boolean {
  return /^\d+$/.test(version);
}

/** Whether `a` is after `b`. Both are ordered versions of one resource, and may be too long for a Number. */
export function isNewer(a: string, b: string): boolean {
  return a.length === b.length ? a > b : a.length > b.length;
}

/** An aggregated server may give its objects no versions, and then only their content tells. */
export function isSameVersion(a: StoredObject | undefined, b: StoredObject): a is StoredObject {
  const { resourceVersion, uid } = b.metadata;
  if (!a || a.metadata.uid !== uid || a.metadata.resourceVersion !== resourceVersion) return false;
  return Boolean(resourceVersion) || isEqual(a, b);
}
