// Follows the JSONPath of an option through a schema. The server takes most wrong paths and shows nothing for them.
import type { JSONSchemaProps } from '../kinds/index.js';

type Fail = (problem: string) => never;

const open: JSONSchemaProps = { 'x-kubernetes-preserve-unknown-fields': true };

const name = /\.(?<name>(?:\\.|[^\s.[\]\\,$@{}])+)/;
const quotedName = /\['(?<name>(?:\\.|[^'.\\])+)'\]/;
const positions = /\[(?:\*|[-\d:, ]+)\]/;
const filter = /\[\?\(\s*@(?<tested>(?:\\.|[^\s!<>=)])*)(?:"[^"]*"|'[^']*'|[^"')])*\)\]/;
const steps = [name, quotedName, positions, filter].map(({ source }) => new RegExp(`^${source}`));

function fieldOf(schema: JSONSchemaProps, field: string, walked: string, fail: Fail): JSONSchemaProps {
  const { type, properties = {}, additionalProperties } = schema;
  if (type === 'array' && field !== '*')
    fail(`${walked} is a list. Choose its items with [0], [*] or [?(…)]`);
  const named = Object.hasOwn(properties, field) ? properties[field] : undefined;
  if (named) return named;
  if (typeof additionalProperties === 'object') return additionalProperties;
  if (field === '*' || schema['x-kubernetes-preserve-unknown-fields']) return open;
  const names = Object.keys(properties);
  const advice = names.length > 0 ? `Its fields are ${names.join(', ')}` : 'It has no fields';
  return fail(`${walked || 'the object'} has no field "${field}". ${advice}`);
}

function itemsOf(schema: JSONSchemaProps, walked: string, fail: Fail): JSONSchemaProps {
  if (schema.items) return schema.items;
  if (schema['x-kubernetes-preserve-unknown-fields']) return open;
  return fail(`${walked} is not a list. Remove the brackets after it`);
}

/** The schema of what `path` finds in `schema`. `walked` is the path of `schema` itself. */
export function resolvePath(schema: JSONSchemaProps, path: string, fail: Fail, walked = ''): JSONSchemaProps {
  if (path === '') return schema;
  // A search at any depth has no one schema.
  if (path.startsWith('..')) return open;
  const match =
    steps.map((step) => step.exec(path)).find(Boolean) ??
    fail(`"${path}" is not JSONPath. Write steps such as .name, .dotted\\.name, [0] or [?(@.type=="Ready")]`);
  const { name: field, tested } = match.groups ?? {};
  const next =
    field === undefined
      ? itemsOf(schema, walked, fail)
      : fieldOf(schema, field.replace(/\\(.)/g, '$1'), walked, fail);
  if (tested) resolvePath(next, tested, fail, `${walked}[*]`);
  return resolvePath(next, path.slice(match[0].length), fail, walked + match[0]);
}
