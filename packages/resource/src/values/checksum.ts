import { hash } from 'node:crypto';
import { isJsonObject } from '../json.js';

/**
 * The SHA-256 of JSON data, in hex. Key order and `undefined` fields do not count. No release will change the
 * result, as that would restart every pod that carries it.
 *
 * @example
 * const annotations = { 'example.com/config': checksum(config.data) }; // in a pod template
 */
export function checksum(value: unknown): string {
  const sortKeys = (_: string, field: unknown): unknown => {
    // As JSON, every one of them is `{}`.
    if (field instanceof Map || field instanceof Set)
      throw new TypeError('checksum takes JSON data. Turn the Map or Set into an object or a list.');
    return isJsonObject(field)
      ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1)))
      : field;
  };
  return hash('sha256', JSON.stringify(value ?? null, sortKeys));
}
