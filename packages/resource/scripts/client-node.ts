// Reads client-node's generated files as text: importing them is slow, and loses comments and optionality.
import { readdirSync, readFileSync } from 'node:fs';

const generated = new URL('gen/', import.meta.resolve('@kubernetes/client-node'));
const read = (path: string): string => readFileSync(new URL(path, generated), 'utf8');

export interface Field {
  /** The name on the wire, which the model may have changed. */
  name: string;
  type: string;
  /** Such as `int32` or `date-time`, or empty. */
  format: string;
  optional: boolean;
  doc: string;
}

export interface Model {
  doc: string;
  fields: Field[];
}

export interface ServedKind {
  model: string;
  apiVersion: string;
  scope: 'Namespaced' | 'Cluster';
  /** Absent for the body of a subresource. */
  plural?: string;
}

function docBefore(declarations: string, position: number): string {
  const comment = /\/\*\*\s+\* (.*)\s+\*\/\s*$/.exec(declarations.slice(0, position));
  return comment?.[1] ?? '';
}

export function readModel(model: string): Model {
  const declarations = read(`models/${model}.d.ts`);
  const table = /attributeTypeMap = (\[[^]*?\]);/.exec(read(`models/${model}.js`))?.[1];
  if (table === undefined) throw new Error(`client-node's ${model} has no attributeTypeMap.`);
  const attributes = JSON.parse(table) as { name: string; baseName: string; type: string; format: string }[];
  const fields = attributes.map(({ name, baseName, type, format }) => {
    const declaration = new RegExp(`^ +'${name}'(\\??):`, 'm').exec(declarations);
    if (!declaration) throw new Error(`client-node's ${model} does not declare ${name}.`);
    const doc = docBefore(declarations, declaration.index);
    return { name: baseName, type, format, optional: declaration[1] === '?', doc };
  });
  return { doc: docBefore(declarations, declarations.indexOf('export declare class')), fields };
}

const resourcePath = /^\/apis?\/((?:[^/]+\/)?v\d+)\/(namespaces\/\{namespace\}\/)?([a-z]+)(?:\/\{name\})?$/;

function kindsOfApi(source: string): ServedKind[] {
  const methods = new Map(source.split(/^ {4}async /m).map((body) => [body.split('(', 1)[0], body]));
  return [...methods].flatMap(([name = '', body]) => {
    if (!/^(create|read)/.test(name)) return [];
    const path = /localVarPath = '([^']+)'/.exec(body)?.[1] ?? '';
    const [, apiVersion, namespaced, plural] = resourcePath.exec(path) ?? [];
    const model = /deserialize\(.*, "(\w+)", ""\)/.exec(methods.get(`${name}WithHttpInfo`) ?? '')?.[1];
    if (apiVersion === undefined || model === undefined) return [];
    return [{ model, apiVersion, plural, scope: namespaced ? 'Namespaced' : 'Cluster' }];
  });
}

/** Every kind that has a path of its own in a stable API. */
export function readServedKinds(): ServedKind[] {
  const kinds = readdirSync(new URL('apis/', generated))
    .filter((file) => /V\d+Api\.js$/.test(file) && file !== 'AutoscalingV1Api.js')
    .sort()
    .flatMap((file) => kindsOfApi(read(`apis/${file}`)));
  return [...new Map(kinds.map((kind) => [kind.model, kind])).values()];
}
