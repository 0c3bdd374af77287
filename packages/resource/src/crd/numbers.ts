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

/**
 * To judge a whole value, the server first cuts the bound to a 64-bit integer, so 0 passes `minimum: 0.5`.
 * Where that would change a verdict, the bound becomes a CEL rule.
 */
function convertBound(bound: Bound | undefined, direction: 1 | -1): JSONSchemaProps {
  if (!bound) return {};
  const { value, inclusive } = bound;
  const isHuge = Math.abs(value) >= 2 ** 63;
  const allowsWholePart = direction * (Math.trunc(value) - value) > 0;
  if (isHuge || (!Number.isInteger(value) && allowsWholePart !== inclusive)) {
    const comparison = `${direction > 0 ? '>' : '<'}${inclusive ? '=' : ''} ${isHuge ? value.toExponential() : value}`;
    return { 'x-kubernetes-validations': [{ rule: `self ${comparison}`, message: `must be ${comparison}` }] };
  }
  const exclusive = inclusive ? undefined : true;
  return direction > 0
    ? { minimum: value, exclusiveMinimum: exclusive }
    : { maximum: value, exclusiveMaximum: exclusive };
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
  const min = convertBound(tightest(lower, 1, isInteger), 1);
  const max = convertBound(tightest(upper, -1, isInteger), -1);
  const rules = [min, max].flatMap((bound) => bound['x-kubernetes-validations'] ?? []);
  const [multipleOf, ...more] = divisors;
  return compact({
    type: isInteger ? 'integer' : 'number',
    format: isInteger ? (formats.includes('int32') ? 'int32' : 'int64') : undefined,
    ...min,
    ...max,
    'x-kubernetes-validations': rules.length > 0 ? rules : undefined,
    multipleOf,
    allOf: more.length > 0 ? more.map((divisor) => ({ multipleOf: divisor })) : undefined,
  });
}
