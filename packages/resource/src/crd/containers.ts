import type { $ZodArray, $ZodObject, $ZodRecord, $ZodType } from 'zod/v4/core';
import type { JSONSchemaProps } from '../kinds/index.js';
import { celAdvice, checksOf, compact, crdChecksOf, lengthBounds, type Place } from './place.js';

const isOpen = (schema: $ZodType): boolean =>
  ['unknown', 'any'].includes(schema._zod.def.type) &&
  checksOf(schema).length + crdChecksOf(schema).length === 0;

/** A field with a default is not listed as required, or its parent could not default to `{}`. */
export const isRequired = (schema: $ZodType): boolean => schema._zod.optin === undefined;

function convertFields(fields: [string, $ZodType][], place: Place): JSONSchemaProps {
  const properties = fields.map(([name, field]) => [name, place.convert(field, `.${name}`)] as const);
  const required = fields.filter(([, field]) => isRequired(field)).map(([name]) => name);
  return compact({
    type: 'object',
    required: required.length > 0 ? required : undefined,
    properties: fields.length > 0 ? Object.fromEntries(properties) : undefined,
  });
}

function convertMap(values: $ZodType, place: Place): JSONSchemaProps {
  return isOpen(values)
    ? { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
    : { type: 'object', additionalProperties: place.convert(values, '[*]') };
}

/** A strict object needs no keyword: the server never stores an unknown field, and warns of it or refuses it. */
export function convertObject({ _zod: { def } }: $ZodObject, place: Place): JSONSchemaProps {
  const schema = convertFields(Object.entries(def.shape), place);
  const { catchall } = def;
  if (!catchall || catchall._zod.def.type === 'never') return schema;
  if (schema.properties && !isOpen(catchall)) {
    place.refuse('named fields beside a typed catchall()', 'Move the other keys into a z.record() field');
  }
  return { ...schema, ...convertMap(catchall, place) };
}

export function convertRecord({ _zod: { def } }: $ZodRecord, place: Place): JSONSchemaProps {
  const keys = place.convert(def.keyType, '[key]');
  if (keys.type === 'string' && keys.enum && def.mode !== 'loose') {
    const fields = keys.enum.map((name): [string, $ZodType] => [String(name), def.valueType]);
    const schema = convertFields(fields, place);
    if (!def.partial) return schema;
    if (place.convert(def.valueType, '[*]').default === undefined)
      return compact({ ...schema, required: undefined });
    place.refuse(
      'a default for the values of a partial record',
      'Use z.object() with a default on each field',
    );
  }
  const { type, description, title, ...constraints } = keys;
  if (type !== 'string' || Object.keys(constraints).length > 0) {
    place.refuse('this kind of record key', `Use z.string() for the keys, and check them with ${celAdvice}`);
  }
  return convertMap(def.valueType, place);
}

export function convertArray(schema: $ZodArray, place: Place): JSONSchemaProps {
  const { min, max } = lengthBounds(checksOf(schema), place);
  const items = place.convert(schema._zod.def.element, '[*]');
  return compact({ type: 'array', minItems: min, maxItems: max, items });
}
