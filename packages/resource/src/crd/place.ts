import type { $ZodCheck, $ZodChecks, $ZodType } from 'zod/v4/core';
import type { JSONSchemaProps } from '../kinds/index.js';

/** Where the walk over a schema stands. */
export interface Place {
  /** Converts a schema that is nested here. `step` extends the path, as in `.name` or `[*]`. */
  convert(schema: $ZodType, step?: string): JSONSchemaProps;
  /** Throws an error that names this place. */
  refuse(what: string, alternative: string): never;
}

/** A converted schema whose `immutable()` has yet to become rules, which takes a view of the whole object. */
export interface MarkedSchema extends JSONSchemaProps {
  immutable?: 'always' | 'onceSet';
}

/** A check of Keelson's own, such as `celRule()`, which knows what it adds to a CRD. */
export interface CrdCheckDefinition {
  check: 'crd';
  annotate: (schema: MarkedSchema, place: Place) => MarkedSchema;
}

export function refusal(kind: string, path: string, what: string, alternative: string): TypeError {
  return new TypeError(`${kind} ${path}: a CRD cannot express ${what}. ${alternative}.`);
}

export function crdChecksOf(schema: $ZodType): CrdCheckDefinition[] {
  const definitions = (schema._zod.def.checks ?? []).map((check) => check._zod.def);
  return definitions.filter((definition): definition is CrdCheckDefinition => definition.check === 'crd');
}

export type CheckDefinition = $ZodChecks['_zod']['def'];

/** The checks of zod itself. A schema such as `z.email()` or `z.int()` is its own first check. */
export function checksOf(schema: $ZodType): CheckDefinition[] {
  const own = schema._zod.traits.has('$ZodCheck') ? [schema as unknown as $ZodCheck] : [];
  return [...own, ...(schema._zod.def.checks ?? [])]
    .map((check) => check._zod.def)
    .filter(({ check }) => !['describe', 'meta', 'crd'].includes(check)) as CheckDefinition[];
}

export const celAdvice = "a CEL rule, as in .check(celRule('…'))";

export function refuseCheck({ check }: { check: string }, place: Place): never {
  if (check === 'custom') place.refuse('a refinement', `Use built-in checks, or ${celAdvice}`);
  if (check === 'overwrite') {
    place.refuse(
      'a check that changes the value, such as trim()',
      'Demand the right form with regex(), or change the value in the reconciler',
    );
  }
  place.refuse(`the check "${check}" on this type`, `Use ${celAdvice}`);
}

/** Folds length checks into their tightest bounds. Any other check is refused. */
export function lengthBounds(checks: CheckDefinition[], place: Place): { min?: number; max?: number } {
  const [lower, upper]: [number[], number[]] = [[], []];
  for (const check of checks) {
    if (check.check === 'min_length') lower.push(check.minimum);
    else if (check.check === 'max_length') upper.push(check.maximum);
    else if (check.check === 'length_equals') for (const bounds of [lower, upper]) bounds.push(check.length);
    else refuseCheck(check, place);
  }
  return {
    min: lower.length > 0 ? Math.max(...lower) : undefined,
    max: upper.length > 0 ? Math.min(...upper) : undefined,
  };
}

/** Leaves out undefined keywords, so that schemas can be merged and written as YAML. */
export function compact(schema: JSONSchemaProps): JSONSchemaProps {
  return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
}
