import { globalRegistry, safeParse, type $ZodDefault, type $ZodPrefault, type $ZodType } from 'zod/v4/core';
import { clone, isEqual } from '../json.js';
import type { JSONSchemaProps } from '../kinds/index.js';
import type { Place } from './place.js';

/** The keys of `meta()` that reach the CRD. Keys of other tools, such as `id`, are not the server's business. */
const keywords = [
  'description',
  'title',
  'example',
  'format',
  'x-kubernetes-embedded-resource',
  'x-kubernetes-list-map-keys',
  'x-kubernetes-list-type',
  'x-kubernetes-map-type',
  'x-kubernetes-validations',
];

/** Adds what `describe()` and `meta()` say about `source`. */
export function withMetadata(schema: JSONSchemaProps, source: $ZodType, place: Place): JSONSchemaProps {
  const entries = Object.entries(globalRegistry.get(source) ?? {}).filter(([, value]) => value !== undefined);
  for (const [key] of entries) {
    if (key.startsWith('x-kubernetes-') && !keywords.includes(key)) {
      place.refuse(`"${key}" in meta()`, `Use one of ${keywords.join(', ')}`);
    }
  }
  const added: JSONSchemaProps = clone(Object.fromEntries(entries.filter(([key]) => keywords.includes(key))));
  const rules = [schema, added].flatMap((part) => part['x-kubernetes-validations'] ?? []);
  return { ...schema, ...added, ...(rules.length > 0 && { 'x-kubernetes-validations': rules }) };
}

export function convertDefault({ _zod: { def } }: $ZodDefault | $ZodPrefault, place: Place): JSONSchemaProps {
  const schema = place.convert(def.innerType);
  // Each read calls the function, if the default is one.
  const [value, again] = [def.defaultValue, def.defaultValue];
  if (!isEqual(clone(value), clone(again))) {
    place.refuse(
      'a default that changes from call to call',
      'Make the field optional, and fill it in yourself',
    );
  }
  if (value === null || value === undefined) {
    place.refuse(`the default ${String(value)}, which the server ignores`, 'Use optional() or nullish()');
  }
  const parsed = safeParse(def.innerType, value);
  if (!parsed.success) {
    const problems = parsed.error.issues.map(({ message }) => message).join('; ');
    place.refuse(
      `the invalid default ${JSON.stringify(value)} (${problems})`,
      'Give one that the schema accepts',
    );
  }
  return { ...schema, default: clone(parsed.data) };
}
