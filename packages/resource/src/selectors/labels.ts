import { getField, type JsonObject } from '../json.js';
import { parseLabelText } from './label-syntax.js';
import { isPlainObject } from './plain-object.js';
import { makeRequirement, type Requirement } from './requirement.js';

/**
 * Selects objects by label: with text such as `'app=web,!legacy'`, with labels that must all be present,
 * or with a `LabelSelector`. Put values that come from users in one of the last two forms.
 */
export type LabelSelection =
  | string
  | Readonly<Record<string, string>>
  | {
      readonly matchLabels?: Readonly<Record<string, string>> | undefined;
      readonly matchExpressions?:
        | readonly { readonly key: string; readonly operator: string; readonly values?: readonly string[] }[]
        | undefined;
    };

const selectorFields = ['matchLabels', 'matchExpressions'];
const expressionOperators = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

function fromLabels(labels: JsonObject): Requirement[] {
  return Object.entries(labels).map(([key, value]) => makeRequirement(key, 'In', [value]));
}

function fromExpression(expression: unknown): Requirement {
  const operator = expressionOperators.find((known) => known === getField(expression, 'operator'));
  const values = getField(expression, 'values') ?? [];
  if (!operator || !Array.isArray(values)) {
    throw new TypeError(
      `Invalid entry ${JSON.stringify(expression)} in matchExpressions. Give a key, an operator (${expressionOperators.join(', ')}) and, for the first two, a list of values.`,
    );
  }
  return makeRequirement(getField(expression, 'key'), operator, values);
}

function fromSelector(selector: JsonObject): Requirement[] {
  const stray = Object.keys(selector).find((name) => !selectorFields.includes(name));
  if (stray !== undefined) {
    throw new TypeError(
      `The label selector has ${JSON.stringify(stray)} beside matchLabels or matchExpressions. Move it into matchLabels.`,
    );
  }
  const labels = selector.matchLabels ?? {};
  const expressions = selector.matchExpressions ?? [];
  if (!isPlainObject(labels) || !Array.isArray(expressions)) {
    throw new TypeError(
      'In a label selector, matchLabels must be a plain object and matchExpressions a list.',
    );
  }
  return [...fromLabels(labels), ...expressions.map(fromExpression)];
}

/**
 * Checks a label selector and returns its terms, all of which must hold. `undefined` has none, and so
 * selects everything.
 *
 * @example
 * formatLabels(parseLabels(deployment.spec.selector)); // 'app=web'
 */
export function parseLabels(labels: LabelSelection | undefined): Requirement[] {
  if (labels === undefined) return [];
  if (typeof labels === 'string') return parseLabelText(labels);
  const given: unknown = labels;
  if (!isPlainObject(given)) {
    throw new TypeError(
      'A label selector must be a string, a plain object of labels, or { matchLabels, matchExpressions }.',
    );
  }
  // "matchLabels" is also a legal label key, but then its value is a string.
  const isSelector = selectorFields.some((name) => name in given && typeof given[name] !== 'string');
  return isSelector ? fromSelector(given) : fromLabels(given);
}
