import { isNotFound } from '@keelson/client';

/** Rethrows any error but a 404. For `.catch` on a write to an object that may be gone already. */
export function ignoreNotFound(error: unknown): void {
  if (!isNotFound(error)) throw error;
}
