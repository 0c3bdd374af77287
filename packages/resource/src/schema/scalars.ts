import * as z from 'zod';

const amount = /[+-]?(\d+(\.\d*)?|\.\d+)/;
const unit = /[KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+/;

/**
 * A 32-bit integer or a string, such as a port's number or name.
 *
 * @example
 * z.object({ maxUnavailable: intOrStringSchema.default('25%') });
 */
export const intOrStringSchema: z.ZodType<number | string, number | string> = z.union([
  z.int32(),
  z.string(),
]);

/**
 * An amount such as `2`, `'500m'` or `'1.5Gi'`. A fraction must be a string. The server stores it as given.
 *
 * @example
 * z.object({ storage: quantitySchema.default('1Gi') });
 */
export const quantitySchema: z.ZodType<number | string, number | string> = z.union([
  z.int(),
  z
    .string()
    .regex(new RegExp(`^${amount.source}(${unit.source})?$`), 'Expected a quantity such as "500m" or "1Gi"'),
]);
