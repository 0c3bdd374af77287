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

// The bounds on digits and terms keep every match under Go's limit of 292 years.
const fraction = /(\.\d{1,9})?/.source;
const durationTerm = `\\d{1,5}${fraction}h|\\d{1,7}${fraction}m|\\d{1,9}${fraction}[nuµm]?s`;

/**
 * A duration that is not negative, such as `'90s'` or `'1h30m'`. `parseDuration` reads whatever it accepts.
 *
 * @example
 * z.object({ interval: durationSchema.default('5m') });
 */
export const durationSchema: z.ZodString = z
  .string()
  .max(64)
  .regex(new RegExp(`^(0|(${durationTerm}){1,6})$`), 'Expected a duration such as "90s" or "1h30m"');
