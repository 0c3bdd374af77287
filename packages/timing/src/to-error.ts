import { inspect } from 'node:util';

/** Anything can be thrown, or be the reason of an abort. */
export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(typeof thrown === 'string' ? thrown : inspect(thrown));
}
