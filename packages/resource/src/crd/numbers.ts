import { util, type $ZodType } from 'zod/v4/core';
import type { JSONSchemaProps } from '../kinds/index.js';
import { checksOf, compact, refuseCheck, type Place } from './place.js';

interface Bound {
  value: number;
  inclusive: boolean;
}

/** `direction` is 1 for lower bounds and -1 for upper ones. */
function tightest(bounds: Bound[], direction: 1 | -1, isInteger: boolean): Bound | undefined {
  const [bound] = bounds
    .filter(({ value }) => Math.abs(value) < Number.MAX_VALUE)
    .sort((a, b) => direction * (b.value - a.value) || Number(a.inclusive) - Number(b.inclusive));
  if (!bound || !isInteger || Number.isInteger(bound.value)) return bound;
  // The server refuses every value of an integer field whose bound has a fraction.
  return { value: direction * Math.ceil(direction * bound.value) || 0, inclusive: true };
}

export function convertNumber(schema: $ZodType, place: Place): JSONSchemaProps {
  const [lower, upper, divisors]: [Bound[], Bound[], number[]] = [[], [], []];
  const formats: string[] = [];
  for (const check of checksOf(schema)) {
    if (check.check === 'greater_than' || check.check === 'less_than') {
      const bounds = check.check === 'greater_than' ? lower : upper;
      bounds.push({ value: Number(check.value), inclusive: check.inclusive });
    } else if (check.check === 'number_format') {
      // z.int() is bounded too: JSON.parse would change a larger integer without a word.
      const [min, max] = util.NUMBER_FORMAT_RANGES[check.format];
      lower.push({ value: min, inclusive: true });
      upper.push({ value: max, inclusive: true });
      formats.push(check.format);
    } else if (check.check === 'multiple_of') {
      divisors.push(Number(check.value));
    } else {
      refuseCheck(check, place);
    }
  }
  const isInteger = formats.some((format) => format.includes('int'));
  if (divisors.some((divisor) => !isInteger || !Number.isInteger(divisor) || divisor <= 0)) {
    place.refuse(
      'multipleOf() with fractions, which the server rounds in its own way',
      'Use z.int() with a positive whole divisor, in a smaller unit if need be',
    );
  }
  const [min, max] = [tightest(lower, 1, isInteger), tightest(upper, -1, isInteger)];
  const [multipleOf, ...more] = divisors;
  return compact({
    type: isInteger ? 'integer' : 'number',
    format: isInteger ? (formats.includes('int32') ? 'int32' : 'int64') : undefined,
    minimum: min?.value,
    exclusiveMinimum: min?.inclusive === false || undefined,
    maximum: max?.value,
    exclusiveMaximum: max?.inclusive === false || undefined,
    multipleOf,
    allOf: more.length > 0 ? more.map((divisor) => ({ multipleOf: divisor })) : undefined,
  });
}
