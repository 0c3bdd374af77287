import { getField, isJsonObject } from './json.js';

/** What one option may be. */
export interface Rule {
  isValid: (value: unknown) => boolean;
  advice: string;
  optional?: true;
  /** The rules for the fields of the option, or of each of its items. */
  fields?: Record<string, Rule>;
}

export const matching =
  (pattern: RegExp) =>
  (value: unknown): boolean =>
    typeof value === 'string' && pattern.test(value);

export const listOf =
  (isItem: Rule['isValid'], max = Infinity) =>
  (value: unknown): boolean =>
    Array.isArray(value) &&
    value.length <= max &&
    value.every(isItem) &&
    new Set(value).size === value.length;

export const oneOf = (...values: string[]): Rule => ({
  isValid: (value) => values.some((allowed) => allowed === value),
  advice: values.map((value) => `"${value}"`).join(' or '),
});

/** Throws for the first option that breaks its rule or has none. */
export function assertRules(
  options: object,
  rules: Record<string, Rule>,
  subject: string,
  prefix = '',
): void {
  for (const [name, { isValid, advice, optional, fields }] of Object.entries(rules)) {
    const value = getField(options, name);
    if (optional && value === undefined) continue;
    if (!isValid(value)) {
      const shown = typeof value === 'string' ? ` ${JSON.stringify(value)}` : '';
      const problem = value === undefined ? 'missing' : 'invalid';
      throw new TypeError(
        `Cannot define ${subject}: the ${prefix}${name}${shown} is ${problem}. Give ${advice}.`,
      );
    }
    if (!fields) continue;
    if (isJsonObject(value)) assertRules(value, fields, subject, `${prefix}${name}.`);
    else {
      for (const [position, item] of (value as object[]).entries()) {
        assertRules(item, fields, subject, `${prefix}${name}[${position}].`);
      }
    }
  }
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(rules, name));
  if (unknown !== undefined) {
    throw new TypeError(
      `Cannot define ${subject}: there is no option "${prefix}${unknown}". The options are ${Object.keys(rules).join(', ')}.`,
    );
  }
}
