// Describes the built-in types as data, from which `embedded` builds schemas at run time.
import type { Shape } from '../src/schema/shape.js';
import type { Field, Model } from './client-node.js';
import { quantities } from './corrections.js';
import { atomicFields, atomicTypes, keyDefaults, listKeys } from './merge-rules.js';
import { modelIn, typeNameOf } from './render.js';

function typeOf(owner: string, field: Field): string {
  const { name, type, format } = field;
  const item = /^Array<(.+)>$/.exec(type)?.[1];
  if (item) return `${typeOf(owner, { ...field, type: item })}[]`;
  const value = /^\{ \[key: string\]: (.+); \}$/.exec(type)?.[1];
  if (value) return `${typeOf(owner, { ...field, type: value })}{}`;
  if (quantities[owner]?.includes(name)) return 'quantity';
  return modelIn(field) ? typeNameOf(type) : format || type;
}

function shapeOf(name: string, { fields }: Model): Shape {
  const required = fields.filter(({ optional }) => !optional).map((field) => field.name);
  return {
    fields: Object.fromEntries(fields.map((field) => [field.name, typeOf(name, field)])),
    required: required.length > 0 ? required : undefined,
    keys: listKeys[name],
    defaults: keyDefaults[name],
    atomic: atomicTypes.includes(name) || undefined,
    atomicFields: atomicFields[name],
  };
}

/** A whole kind gets a shape only where a part of another holds one, and never a name that users can give. */
export function renderShapes(models: Map<string, Model>, isKind: (model: string) => boolean): string {
  const parts = [...models].filter(([model]) => !isKind(model));
  const held = new Set(parts.flatMap(([, { fields }]) => fields.map(modelIn)));
  const shapes = [...models]
    .filter(([model]) => !isKind(model) || held.has(model))
    .map(([model, description]) => [typeNameOf(model), shapeOf(typeNameOf(model), description)] as const);
  const names = parts.map(([model]) => typeNameOf(model));
  return `import type * as kinds from '../index.js';

/** The types that \`embedded\` takes, by name. */
export interface EmbeddedTypes {
${names.map((name) => `  ${name}: kinds.${name};`).join('\n')}
}

// A string costs next to nothing to load.
export const shapesJson: string = ${JSON.stringify(JSON.stringify(Object.fromEntries(shapes)))};
`;
}
