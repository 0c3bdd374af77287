import type { $ZodType } from 'zod/v4/core';
import { convertSchema } from '../crd/convert.js';
import { findSource } from '../crd/source.js';
import { isEqual } from '../json.js';
import type { JSONSchemaProps } from '../kinds/index.js';
import { embedded, nameEmbeddedType } from './embedded.js';
import { listShapes } from './find-shape.js';

/** The built-in type that `embedded` would turn into these very fields, whole or partial. */
export function findEmbeddedType({ properties = {} }: JSONSchemaProps): string | undefined {
  const names = Object.keys(properties).join();
  for (const [name, { fields }] of listShapes()) {
    if (names === '' || Object.keys(fields).join() !== names) continue;
    const type = name as 'PodSpec';
    const forms = [embedded(type), embedded(type, { partial: true })];
    try {
      if (forms.some((form) => isEqual(convertSchema(form, name, '').properties, properties))) return name;
    } catch {
      // A type that contains itself cannot be embedded, so these fields only have the same names.
    }
  }
  return undefined;
}

/**
 * The built-in type that a schema holds, or seems to if it is from a CRD file. The CRD does not say so, and may be from
 * another Kubernetes, so most of the field names have to agree. A small, flat object would do so by chance.
 */
export function guessEmbeddedType(schema: $ZodType): string | undefined {
  const properties = Object.entries(findSource(schema)?.properties ?? {});
  if (properties.length < 4 && !properties.some(([, { type }]) => type === 'object' || type === 'array'))
    return nameEmbeddedType(schema);
  const matches = [...listShapes()].flatMap(([name, { fields }]) => {
    const shared = properties.filter(([field]) => Object.hasOwn(fields, field)).length;
    const size = Object.keys(fields).length;
    const isAlike = shared >= 2 && shared >= properties.length * 0.8 && shared >= size * 0.6;
    return isAlike ? [{ name, distance: properties.length + size - 2 * shared }] : [];
  });
  return matches.sort((a, b) => a.distance - b.distance)[0]?.name;
}
