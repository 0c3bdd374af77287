import { convertSchema } from '../crd/convert.js';
import { isEqual } from '../json.js';
import type { JSONSchemaProps } from '../kinds/index.js';
import { embedded } from './embedded.js';
import { listShapes } from './find-shape.js';

/** The built-in type that `embedded` would turn into these very fields, whole or partial. */
export function findEmbeddedType({ properties = {} }: JSONSchemaProps): string | undefined {
  const names = Object.keys(properties).join();
  for (const [name, { fields }] of listShapes()) {
    if (names === '' || Object.keys(fields).join() !== names) continue;
    const type = name as 'PodSpec';
    const forms = [embedded(type), embedded(type, { partial: true })];
    if (forms.some((form) => isEqual(convertSchema(form, name, '').properties, properties))) return name;
  }
  return undefined;
}
