// Small, ordinary values of a schema, and those at its bounds.
import { convertSchema, durationSchema, quantitySchema } from '@keelson/resource';
import fc from 'fast-check';
import { safeParse, util, type $ZodType, type $ZodTypes } from 'zod/v4/core';
import { stringsOf } from '../round-trip/scalars.js';
import { choices } from './stand-ins.js';

/** Gives the schema from which to take the values of a field. */
export type Resolve = (schema: $ZodType) => $ZodType;

/** A bound beyond this is that of the type, such as an int32's, and not one that the author chose. */
const largestBound = 1_000_000;
const longestString = 4096;
/** Tried before random strings, where a pattern refuses a plain letter. */
const familiar = [
  'example.com',
  'example.com/a',
  'https://example.com',
  '1h',
  '1Gi',
  '1.0.0',
  'v1.0.0',
  '/a',
];

/** The schema inside `optional()`, `default()` and the like. */
export function unwrap(schema: $ZodType, resolve?: Resolve): $ZodTypes {
  const resolved = (resolve?.(schema) ?? schema) as $ZodTypes;
  const { def } = resolved._zod;
  return 'innerType' in def ? unwrap(def.innerType, resolve) : resolved;
}

/** The most ordinary comes first. There may be none, as for a string that only a refinement accepts. */
export function listValues(schema: $ZodType, resolve?: Resolve): unknown[] {
  return listCandidates(unwrap(schema, resolve), resolve).filter((value) => safeParse(schema, value).success);
}

/** A string that the schema knows nothing of often has a format, as `nginx:1.25` and `10Gi` do. Raising its last number keeps that. */
export function listNeighbours(schema: $ZodType, value: unknown): string[] {
  if (typeof value !== 'string' || !/\d/.test(value)) return [];
  const raised = value.replace(/\d{1,9}(?=\D*$)/, (digits) => String(Number(digits) + 1));
  return safeParse(schema, raised).success ? [raised] : [];
}

function listCandidates(schema: $ZodTypes, resolve: Resolve | undefined): readonly unknown[] {
  const { def } = schema._zod;
  const listInner = (inner: $ZodType): unknown[] => listValues(inner, resolve);
  // By their definitions, which a copy made by describe() shares.
  if (def === quantitySchema._zod.def) return ['1Gi', '2Gi', '1500Mi', 1];
  if (def === durationSchema._zod.def) return ['1h', '90s', '0'];
  switch (def.type) {
    case 'boolean':
      return [true, false];
    case 'enum':
      return util.getEnumValues(def.entries);
    case 'literal':
      return [...def.values];
    case 'number': {
      const {
        minimum = -Infinity,
        maximum = Infinity,
        multipleOf = 1,
      } = convertSchema(schema, 'The sample', 'spec');
      // The neighbours stand in for a bound that is exclusive.
      const bounds = [minimum, maximum].map((bound, side) =>
        safeParse(schema, bound).success ? bound : bound + multipleOf * (1 - 2 * side),
      );
      return [multipleOf, multipleOf * 2, 0, ...bounds.filter((bound) => Math.abs(bound) <= largestBound)];
    }
    case 'string':
    case 'template_literal': {
      const converted = convertSchema(schema, 'The sample', 'spec');
      const { minLength = 0, maxLength = Infinity } = converted;
      const lengths = [minLength, maxLength].filter((length) => length <= longestString);
      const plain = ['a', 'b'].map((letter) => letter.padEnd(minLength, letter));
      const isPlain = safeParse(schema, plain[0]).success;
      const generated = isPlain
        ? []
        : [...familiar, ...fc.sample(stringsOf(schema, converted), { seed: 1, numRuns: 50 })];
      const fitting = generated.filter((text) => safeParse(schema, text).success).slice(0, 2);
      return [...plain, ...fitting, ...lengths.map((length) => 'x'.repeat(length))];
    }
    case 'union':
      return def.options.flatMap((option) => listInner(option));
    case 'object': {
      const required = Object.entries(def.shape).filter(([, field]) => field._zod.optin === undefined);
      const columns = required.map(([name, field]) => [name, listInner(field)] as const);
      // A second value, so that a list which is keyed by one of the fields can grow.
      const build = (row: number): object =>
        Object.fromEntries(columns.map(([name, values]) => [name, values[row] ?? values[0]]));
      return [build(0), build(1)];
    }
    case 'array': {
      const { minItems = 0 } = convertSchema(schema, 'The sample', 'spec');
      return [listInner(def.element).slice(0, Math.max(1, minItems))];
    }
    case 'record':
      return listInner(def.keyType)
        .slice(0, 1)
        .map((key) => ({ [String(key)]: listInner(def.valueType)[0] }));
    default:
      return choices.get(schema)?.values ?? [];
  }
}
