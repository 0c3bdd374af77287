import * as z from 'zod';
import { conditionsSchema } from '../conditions-schema.js';
import { shapesJson, type EmbeddedTypes } from '../kinds/generated/shapes.js';
import { atomic, listMap, listSet } from './lists.js';
import { intOrStringSchema, quantitySchema } from './scalars.js';
import type { Shape } from './shape.js';

const time = (): z.ZodType => z.string().meta({ format: 'date-time' });

const givenTypes: Record<string, () => z.ZodType> = {
  any: z.unknown,
  boolean: z.boolean,
  byte: z.base64,
  'date-time': time,
  'date-time-micro': time,
  double: z.number,
  int32: z.int32,
  int64: z.int,
  'int-or-string': () => intOrStringSchema,
  number: z.int,
  quantity: () => quantitySchema,
  string: z.string,
  Condition: () => conditionsSchema.unwrap().element,
};

// Both are filled on first use, so a program that embeds nothing pays nothing.
let parsed: Map<string, Shape> | undefined;
const built = new Map<string, z.ZodType>();

function shapeOf(name: string): Shape | undefined {
  parsed ??= new Map(Object.entries(JSON.parse(shapesJson) as Record<string, Shape>));
  return parsed.get(name);
}

function buildField(
  { keys, defaults, required, atomicFields }: Shape,
  name: string,
  type: string,
): z.ZodType {
  let schema = schemaOf(type);
  const listKeys = keys?.[name];
  if (listKeys) {
    const [key, ...moreKeys] = listKeys;
    schema = (schema as z.ZodArray<z.ZodObject>).check(
      key === undefined ? listSet() : listMap(key, ...moreKeys),
    );
  }
  // Older kubectl and Go clients write this null into every template.
  if (name === 'creationTimestamp') schema = schema.nullable();
  if (atomicFields?.includes(name)) schema = (schema as z.ZodRecord).check(atomic());
  if (defaults?.[name] !== undefined) return schema.default(defaults[name]);
  return required?.includes(name) ? schema : schema.optional();
}

function build(type: string): z.ZodType {
  if (type.endsWith('[]')) return z.array(schemaOf(type.slice(0, -2)));
  if (type.endsWith('{}')) return z.record(z.string(), schemaOf(type.slice(0, -2)));
  const given = givenTypes[type];
  if (given) return given();
  const shape = shapeOf(type);
  if (!shape) throw new Error(`The built-in type ${type} has no shape. Build Keelson again.`);
  // Lazy, as some built-in types contain themselves.
  return z.lazy(() => {
    const fields = Object.entries(shape.fields).map(
      ([name, field]) => [name, buildField(shape, name, field)] as const,
    );
    const object = z.object(Object.fromEntries(fields));
    return shape.atomic ? object.check(atomic()) : object;
  });
}

function schemaOf(type: string): z.ZodType {
  const schema = built.get(type) ?? build(type);
  built.set(type, schema);
  return schema;
}

/**
 * The schema of a built-in type, by its name in `keelson/kinds`. It has the type's fields and list keys, but
 * not its descriptions or the checks that Kubernetes makes in code.
 *
 * @example
 * z.object({ template: embedded('PodTemplateSpec'), selector: embedded('LabelSelector').optional() });
 */
export function embedded<Name extends keyof EmbeddedTypes>(
  name: Name,
): z.ZodType<EmbeddedTypes[Name], EmbeddedTypes[Name]> {
  if (!shapeOf(name)) {
    throw new TypeError(
      `Cannot embed ${JSON.stringify(name)}: give the name of a type in keelson/kinds that is part of an object, such as "PodTemplateSpec" or "ServiceSpec".`,
    );
  }
  return schemaOf(name) as z.ZodType<EmbeddedTypes[Name], EmbeddedTypes[Name]>;
}
