/** Aggregated servers may use opaque versions, which have no order. */
export function isOrdered(version: string): boolean {
  return /^\d+$/.test(version);
}

/** Whether `a` is after `b`. Both are ordered versions of one resource, and may be too long for a Number. */
export function isNewer(a: string, b: string): boolean {
  return a.length === b.length ? a > b : a.length > b.length;
}
