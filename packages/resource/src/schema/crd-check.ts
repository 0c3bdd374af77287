import { $ZodCheck, type ParsePayload } from 'zod/v4/core';
import type { CrdCheckDefinition } from '../crd/place.js';

/**
 * Makes a zod check that adds to the CRD. Unlike `meta()`, checks add up, and `extend()` keeps them.
 * `inspect` is the part that zod can run too.
 */
export function crdCheck(
  annotate: CrdCheckDefinition['annotate'],
  inspect: (payload: ParsePayload) => void = () => undefined,
): $ZodCheck<unknown> {
  const definition: CrdCheckDefinition = { check: 'crd', annotate };
  const check = new $ZodCheck(definition);
  check._zod.check = inspect;
  return check;
}
