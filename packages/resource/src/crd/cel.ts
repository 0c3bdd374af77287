// Writes the parts of CEL rules that come from a user's names and values.
import type { JSONSchemaProps, ValidationRule } from '../kinds/index.js';

const reserved = new Set(
  'true false null in as break const continue else for function if import let loop package namespace return var void while'.split(
    ' ',
  ),
);
const escapes: Record<string, string> = {
  __: '__underscores__',
  '.': '__dot__',
  '-': '__dash__',
  '/': '__slash__',
};

/** What a rule calls a field, or undefined if no rule can name it. */
export function celName(name: string): string | undefined {
  if (reserved.has(name)) return `__${name}__`;
  if (!/^[A-Za-z_./-][\w./-]*$/.test(name)) return undefined;
  return name.replace(/__|[./-]/g, (match) => escapes[match] ?? match);
}

/** CEL reads every escape that JSON writes. */
export const celLiteral = (value: unknown): string => JSON.stringify(value);

/** The `fieldPath` of a rule, for names that `celName` takes. */
export const fieldPathOf = (names: string[]): string =>
  names.map((name) => (name.includes('.') ? `['${name}']` : `.${name}`)).join('');

/** Rules cannot see a value that has no type, nor a list or a map of such values. */
export function isVisibleToCel(schema: JSONSchemaProps): boolean {
  const element = schema.items ?? schema.additionalProperties;
  if (typeof element === 'object') return isVisibleToCel(element);
  return schema.type !== undefined || schema['x-kubernetes-int-or-string'] === true;
}

/** Whether a rule compares with the value before the write. */
export const readsOldSelf = ({ rule }: ValidationRule): boolean =>
  /(?<![\w.])oldSelf\b/.test(rule.replace(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*/g, ''));

export const rulesOf = (schema: JSONSchemaProps): ValidationRule[] =>
  schema['x-kubernetes-validations'] ?? [];

export function withRules<Schema extends JSONSchemaProps>(schema: Schema, rules: ValidationRule[]): Schema {
  return rules.length > 0
    ? { ...schema, 'x-kubernetes-validations': [...rulesOf(schema), ...rules] }
    : schema;
}
