/**
 * A `MicroTime`, as in Leases and Events. The server takes exactly six digits of fraction, and `toISOString` gives three.
 *
 * @example
 * lease.spec.renewTime = microTime(new Date());
 */
export function microTime(time: Date): string {
  return time.toISOString().replace('Z', '000Z');
}
