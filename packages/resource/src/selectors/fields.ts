import { isPlainObject } from './plain-object.js';

/**
 * Selects objects by field: with text such as `'status.phase!=Running'`, or with values that must all be
 * equal. Put values that come from users in the second form.
 */
export type FieldSelection = string | Readonly<Record<string, string>>;

/** One term of a field selector. `value` is not escaped. */
export interface FieldRequirement {
  readonly field: string;
  readonly operator: '=' | '!=';
  readonly value: string;
}

/** The server has no escapes for a field's name, so one that holds syntax is refused. */
function makeRequirement(field: string, operator: '=' | '!=', value: unknown): FieldRequirement {
  if (!/^[^\s,=!\\]+$/.test(field)) {
    throw new TypeError(
      `Invalid field ${JSON.stringify(field)} in a field selector. Give a path such as "spec.nodeName", with no spaces.`,
    );
  }
  if (typeof value !== 'string') {
    throw new TypeError(`Invalid value ${JSON.stringify(value)} for the field "${field}". Give a string.`);
  }
  return { field, operator, value };
}

function parseTerm(term: string): FieldRequirement {
  const [, field, operator, value] = /^([^=]*?)(!=|==|=)((?:[^\\=]|\\[\\,=])*)$/.exec(term) ?? [];
  if (field === undefined || value === undefined) {
    throw new TypeError(
      `Invalid term ${JSON.stringify(term)} in a field selector. Write field=value or field!=value, with a backslash before each "\\", "," or "=" in the value.`,
    );
  }
  return makeRequirement(field, operator === '!=' ? '!=' : '=', value.replace(/\\(.)/g, '$1'));
}

/** Checks a field selector and returns its terms, all of which must hold. `undefined` has none. */
export function parseFields(fields: FieldSelection | undefined): FieldRequirement[] {
  if (fields === undefined) return [];
  if (typeof fields === 'string') return (fields.match(/(?:[^\\,]|\\.?)+/gs) ?? []).map(parseTerm);
  if (!isPlainObject(fields)) {
    throw new TypeError('A field selector must be a string, or a plain object of fields and their values.');
  }
  return Object.entries(fields).map(([field, value]) => makeRequirement(field, '=', value));
}

/** Writes requirements as a `fieldSelector` parameter. No requirements give `''`, which selects everything. */
export function formatFields(requirements: readonly FieldRequirement[]): string {
  return requirements
    .map(({ field, operator, value }) => makeRequirement(field, operator, value))
    .map(({ field, operator, value }) => field + operator + value.replace(/[\\,=]/g, '\\$&'))
    .join(',');
}
