import * as z from 'zod';
import { conditionsSchema } from '../conditions-schema.js';
import type { EmbeddedTypes } from '../kinds/generated/shapes.js';
import { assertShape, findShape } from './find-shape.js';
import { atomic, listMap, listSet } from './lists.js';
import { intOrStringSchema, quantitySchema } from './scalars.js';
import type { Shape } from './shape.js';
import type { Override } from './strategic-merge.js';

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
  quantity: () => quantitySchema,
  string: z.string,
  Condition: () => conditionsSchema.unwrap().element,
};

/** For the partial form of a type: the fields that stay required, as they identify an item of a list. */
type Keys = readonly string[];

const built = new Map<string, z.ZodType>();
/** By the getter of a lazy schema, which the copies that `describe` and `check` make of it share. */
const typeNames = new WeakMap<object, string>();

function buildField(shape: Shape, name: string, type: string, identity: Keys | undefined): z.ZodType {
  const { keys, defaults, required, atomicFields } = shape;
  const listKeys = keys?.[name];
  // An override replaces a list that has no keys, so its items have to be whole.
  const isMerged = identity && (listKeys ?? !type.endsWith('[]'));
  let schema = schemaOf(type, isMerged ? (listKeys ?? []) : undefined);
  if (listKeys) {
    const [key, ...moreKeys] = listKeys;
    schema = (schema as z.ZodArray<z.ZodObject>).check(
      key === undefined ? listSet() : listMap(key, ...moreKeys),
    );
  }
  // Older kubectl and Go clients write this null into every template.
  if (name === 'creationTimestamp') schema = schema.nullable();
  if (atomicFields?.includes(name)) schema = (schema as z.ZodRecord).check(atomic());
  // In an override, any other default would replace the value of the base.
  if (defaults?.[name] !== undefined && (identity?.includes(name) ?? true))
    return schema.default(defaults[name]);
  return (identity ?? required)?.includes(name) ? schema : schema.optional();
}

function build(type: string, identity: Keys | undefined): z.ZodType {
  if (type.endsWith('[]')) return z.array(schemaOf(type.slice(0, -2), identity));
  if (type.endsWith('{}')) return z.record(z.string(), schemaOf(type.slice(0, -2), identity));
  const given = givenTypes[type];
  if (given) return given();
  const shape = findShape(type);
  if (!shape) throw new Error(`The built-in type ${type} has no shape. Build Keelson again.`);
  // Lazy, as some built-in types contain themselves.
  const getter = (): z.ZodType => {
    const fields = Object.entries(shape.fields).map(
      ([name, field]) => [name, buildField(shape, name, field, identity)] as const,
    );
    const object = z.object(Object.fromEntries(fields));
    return shape.atomic ? object.check(atomic()) : object;
  };
  typeNames.set(getter, type);
  return z.lazy(getter);
}

/** The name of the built-in type, if `embedded` made this schema. */
export function nameEmbeddedType(schema: z.core.$ZodType): string | undefined {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  return def.type === 'lazy' ? typeNames.get(def.getter) : undefined;
}

function schemaOf(type: string, identity: Keys | undefined): z.ZodType {
  const id = JSON.stringify([type, identity]);
  const schema = built.get(id) ?? build(type, identity);
  built.set(id, schema);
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
): z.ZodType<EmbeddedTypes[Name], EmbeddedTypes[Name]>;
/** The schema of an override for `strategicMerge`. It requires only the keys of list items, such as a container's name. */
export function embedded<Name extends keyof EmbeddedTypes>(
  name: Name,
  options: { partial: true },
): z.ZodType<Override<EmbeddedTypes[Name]>, Override<EmbeddedTypes[Name]>>;
export function embedded(name: string, options?: { partial: boolean }): z.ZodType {
  assertShape('embed', name);
  return schemaOf(name, options?.partial ? [] : undefined);
}
