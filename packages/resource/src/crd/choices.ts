import type { $ZodDiscriminatedUnion, $ZodUnion } from 'zod/v4/core';
import type { JSONSchemaProps } from '../kinds/index.js';
import { celAdvice, compact, type MarkedSchema, type Place } from './place.js';
import { convertVariants } from './variants.js';

const hasRules = (schema: MarkedSchema): boolean =>
  Boolean(schema['x-kubernetes-validations'] ?? schema.immutable);

/** The server refuses null under any `enum`, even one that lists it, but skips `allOf` for null. */
export function nullable({ enum: values, ...schema }: JSONSchemaProps): JSONSchemaProps {
  return { ...schema, nullable: true, ...(values && { allOf: [{ enum: values }] }) };
}

/** Converts the values of an enum or a literal. */
export function convertValues(all: Iterable<unknown>, place: Place): JSONSchemaProps {
  const distinct = new Set(all);
  const values = [...distinct].filter((value) => value !== null && value !== undefined);
  const [type, ...otherTypes] = new Set(values.map((value) => typeof value));
  if (type === undefined || otherTypes.length > 0 || !['string', 'number', 'boolean'].includes(type)) {
    place.refuse('this set of values', 'Give one or more values that are all strings, numbers or booleans');
  }
  if (values.some(Number.isInteger) && !values.every(Number.isInteger)) {
    // The server would take 1.9 for the 1 of such a list.
    place.refuse(
      'a choice of both whole numbers and fractions',
      `Use strings, or z.number() and ${celAdvice}`,
    );
  }
  const schema = { type: values.every(Number.isInteger) ? 'integer' : type, enum: values };
  return distinct.has(null) ? nullable(schema) : schema;
}

/** Each remaining keyword concerns only integers or only strings, so they can all stand side by side. */
function intOrString(branches: JSONSchemaProps[]): JSONSchemaProps | undefined {
  const integer = branches.find(({ type }) => type === 'integer');
  const text = branches.find(({ type }) => type === 'string');
  if (branches.length !== 2 || !integer || !text || text.format) return undefined;
  if (branches.some((branch) => branch.enum ?? branch.allOf ?? hasRules(branch))) {
    return undefined;
  }
  return compact({
    ...integer,
    ...text,
    type: undefined,
    format: undefined,
    anyOf: [{ type: 'integer' }, { type: 'string' }],
    'x-kubernetes-int-or-string': true,
  });
}

function unionOfValues(branches: JSONSchemaProps[], place: Place): JSONSchemaProps | undefined {
  if (!branches.every((branch) => branch.enum && !hasRules(branch))) return undefined;
  const values = branches.flatMap((branch) => branch.enum);
  return convertValues(values, place);
}

export function convertUnion(union: $ZodUnion, place: Place): JSONSchemaProps {
  const { def } = union._zod;
  if ('discriminator' in def) return convertVariants(union as $ZodDiscriminatedUnion, place);
  const options = def.options.filter((option) => option._zod.def.type !== 'null');
  const branches = options.map((option) => place.convert(option));
  const schema =
    (branches.length === 1 ? branches[0] : (intOrString(branches) ?? unionOfValues(branches, place))) ??
    place.refuse(
      'this union',
      `Use z.enum([…]), z.discriminatedUnion(…), intOrStringSchema, or one object with optional fields and ${celAdvice}`,
    );
  return options.length < def.options.length ? nullable(schema) : schema;
}
