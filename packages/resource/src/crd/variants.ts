// A CRD has no typed branches. So a discriminated union becomes one object with the fields of every
// variant, and rules that say which of them each variant needs and which it forbids.
import type { $ZodDiscriminatedUnion } from 'zod/v4/core';
import { isEqual } from '../json.js';
import type { JSONSchemaProps, ValidationRule } from '../kinds/index.js';
import { celLiteral, celName, fieldPathOf, isVisibleToCel, rulesOf, withRules } from './cel.js';
import { compact, type MarkedSchema, type Place } from './place.js';

interface Variant {
  schema: JSONSchemaProps;
  /** The values of the discriminator that choose this variant. */
  tags: unknown[];
  tag: JSONSchemaProps;
  fields: Map<string, JSONSchemaProps>;
}

function toVariant(schema: MarkedSchema, discriminator: string, place: Place): Variant {
  const fields = new Map(Object.entries(schema.properties ?? {}));
  const tag = fields.get(discriminator);
  if (!tag?.enum || !schema.required?.includes(discriminator)) {
    const advice = 'Use a plain z.literal() or z.enum(), and put any default on the whole union';
    place.refuse(`an optional, nullable or defaulted discriminator "${discriminator}"`, advice);
  }
  if (schema['x-kubernetes-preserve-unknown-fields']) {
    place.refuse('a loose object as a variant', 'Use z.object(), with the open part in a field');
  }
  if (schema.immutable ?? schema['x-kubernetes-map-type']) {
    place.refuse('immutable() or atomic() on one variant', 'Put it on the whole union, or on a field');
  }
  fields.delete(discriminator);
  return { schema, tags: tag.enum, tag, fields };
}

/** One schema for a field that several variants have. Only their descriptions may differ. */
function mergeField(name: string, schemas: JSONSchemaProps[], place: Place): JSONSchemaProps {
  const [first = {}, ...others] = schemas.map((schema) => ({ ...schema, description: undefined }));
  if (!others.every((other) => isEqual(other, first))) {
    place.refuse(
      `variants that give "${name}" different schemas`,
      'Give it one schema, or a different name in each',
    );
  }
  const descriptions = new Set(schemas.flatMap(({ description }) => description ?? []));
  return compact({ ...first, description: [...descriptions].join('\n') || undefined });
}

function mergeFields(variants: Variant[], place: Place): Map<string, JSONSchemaProps> {
  const names = new Set(variants.flatMap(({ fields }) => [...fields.keys()]));
  return new Map(
    [...names].map((name) => {
      const schemas = variants.flatMap(({ fields }) => fields.get(name) ?? []);
      const field = mergeField(name, schemas, place);
      if (field.default !== undefined && schemas.length < variants.length) {
        place.refuse(
          `a default for "${name}" in only some variants, which the server would fill in for all`,
          "Make it optional, or move it into an object that holds this variant's fields",
        );
      }
      return [name, field];
    }),
  );
}

function mergeTags(variants: Variant[], discriminator: string, place: Place): JSONSchemaProps {
  const tags = variants.map(({ tag }) => ({ ...tag, enum: undefined }));
  return { ...mergeField(discriminator, tags, place), enum: variants.flatMap((variant) => variant.tags) };
}

/** Adds to `union` what holds only while the discriminator chooses `variant`. */
function constrain(
  union: JSONSchemaProps,
  variant: Variant,
  discriminator: string,
  place: Place,
): JSONSchemaProps {
  const tagName =
    celName(discriminator) ??
    place.refuse(
      `the discriminator "${discriminator}", which no CEL rule can name`,
      'Use letters and digits',
    );
  const unless = variant.tags.map((tag) => `self.${tagName} != ${celLiteral(tag)}`).join(' && ');
  const when = `when ${discriminator} is ${variant.tags.map(celLiteral).join(' or ')}`;
  const rules: ValidationRule[] = [];
  const demands = [...(variant.schema.allOf ?? [])];

  for (const [name, field] of Object.entries(union.properties ?? {})) {
    if (union.required?.includes(name)) continue;
    const isNeeded = variant.schema.required?.includes(name) ?? false;
    if (!isNeeded && variant.fields.has(name)) continue;
    const inCel = celName(name);
    // CEL gives the better message, but it takes null for absent.
    if (inCel === undefined || field.nullable || !isVisibleToCel(field)) {
      demands.push(isNeeded ? { required: [name] } : { not: { required: [name] } });
    } else {
      rules.push({
        rule: `${unless} || ${isNeeded ? '' : '!'}has(self.${inCel})`,
        message: `${isNeeded ? 'must' : 'must not'} be set ${when}`,
        reason: isNeeded ? 'FieldValueRequired' : 'FieldValueForbidden',
        fieldPath: fieldPathOf([name]),
      });
    }
  }
  for (const own of rulesOf(variant.schema)) {
    const message = own.message ?? `failed rule: ${own.rule.trim().replace(/\s+/g, ' ')}`;
    // The line break ends any comment in the rule.
    rules.push({ ...own, rule: `${unless} || (${own.rule}\n)`, message });
  }
  if (demands.length === 0) return withRules(union, rules);
  const isOther = { properties: { [discriminator]: { not: { enum: variant.tags } } } };
  return withRules(
    { ...union, allOf: [...(union.allOf ?? []), { anyOf: [isOther, { allOf: demands }] }] },
    rules,
  );
}

export function convertVariants({ _zod: { def } }: $ZodDiscriminatedUnion, place: Place): JSONSchemaProps {
  const { discriminator, options } = def;
  const variants = options.map((option) => toVariant(place.convert(option), discriminator, place));
  const fields = mergeFields(variants, place);
  const shared = [...fields.keys()].filter((name) =>
    variants.every(({ schema }) => schema.required?.includes(name)),
  );
  const notes = variants.flatMap(({ schema: { description }, tags }) =>
    description ? `${tags.join(', ')}: ${description}` : [],
  );
  const tag = mergeTags(variants, discriminator, place);
  const description = [tag.description, ...notes].filter(Boolean).join('\n') || undefined;
  const union: JSONSchemaProps = {
    type: 'object',
    required: [discriminator, ...shared],
    properties: Object.fromEntries([[discriminator, compact({ ...tag, description })], ...fields]),
  };
  return variants.reduce((schema, variant) => constrain(schema, variant, discriminator, place), union);
}
