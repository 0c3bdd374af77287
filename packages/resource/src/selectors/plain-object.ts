import type { JsonObject } from '../json.js';

/** A `Map` or a promise has no entries of its own, and would pass for the selector of everything. */
export function isPlainObject(value: unknown): value is JsonObject {
  return Object.prototype.toString.call(value) === '[object Object]';
}
