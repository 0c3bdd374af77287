import type { Field, Model, ServedKind } from './client-node.js';
import { fieldTypes, keepsGroup, quantities } from './corrections.js';

const primitives: Record<string, string> = {
  any: 'unknown',
  boolean: 'boolean',
  number: 'number',
  string: 'string',
  Date: 'string',
  IntOrString: 'IntOrString',
  V1MicroTime: 'MicroTime',
};

const withoutGroup = (model: string): string => model.replace(/^[A-Za-z]*?V\d+/, '');

export function typeNameOf(model: string): string {
  return keepsGroup.has(model) ? model.replace(/V\d+/, '') : withoutGroup(model);
}

/** The model that a field's type refers to, if any. */
export function modelIn({ type }: Field): string | undefined {
  const model = /\w*V\d+\w+/.exec(type)?.[0];
  return model === undefined || model in primitives ? undefined : model;
}

function renderType(type: string, isQuantity: boolean): string {
  const item = /^Array<(.+)>$/.exec(type)?.[1];
  if (item) return `${renderType(item, isQuantity)}[]`;
  const value = /^\{ \[key: string\]: (.+); \}$/.exec(type)?.[1];
  if (value) return `Record<string, ${renderType(value, isQuantity)}>`;
  return isQuantity ? 'Quantity' : (primitives[type] ?? typeNameOf(type));
}

function renderDoc(doc: string, indent = ''): string {
  const text = doc
    .replace(/\\(['"\\])/g, '$1')
    .replaceAll('*/', '*\\/')
    // The compiler strips a declaration whose comment holds certain tags.
    .replace(/(^|\s)@/g, '$1\\@');
  return text ? `${indent}/** ${text} */\n` : '';
}

function renderFields(owner: string, fields: Field[]): string {
  return fields
    .map(({ name, type, optional, doc }) => {
      const key = /^[\w$]+$/.test(name) ? name : `'${name}'`;
      const rendered =
        fieldTypes[`${owner}.${name}`] ?? renderType(type, quantities[owner]?.includes(name) ?? false);
      return `${renderDoc(doc, '  ')}  ${key}${optional ? '?' : ''}: ${rendered};\n`;
    })
    .join('');
}

export function renderInterface(name: string, { doc, fields }: Model): string {
  return `${renderDoc(doc)}export interface ${name} {\n${renderFields(name, fields)}}\n`;
}

export function renderKind({ model, apiVersion, plural, scope }: ServedKind, { doc, fields }: Model): string {
  const name = typeNameOf(model);
  const kind = withoutGroup(model);
  const body = fields.filter((field) => !['apiVersion', 'kind', 'metadata'].includes(field.name));
  // In Go a spec is a struct, never a pointer, so the server always writes one out.
  const spec = body.filter((field) => field.name === 'spec').map((field) => ({ ...field, optional: false }));
  return `/** A {@link ${name}} that has not been stored yet. */
export interface ${name}Draft extends ObjectForms<${name}, ${name}Draft> {
  apiVersion: '${apiVersion}';
  kind: '${kind}';
  metadata: ObjectMeta;
${renderFields(name, body)}}

${renderDoc(doc)}export interface ${name} extends ${name}Draft {
  metadata: ${scope === 'Namespaced' ? 'NamespacedMeta' : 'StoredMeta'};
${renderFields(name, spec)}}

${renderDoc(doc)}export const ${name}: Kind<${name}> = /* @__PURE__ */ defineKind<${name}>(${JSON.stringify({ apiVersion, kind, plural, scope })});
`;
}
