import { getField, isJsonObject } from '@keelson/resource';

const types = ['Invalid', 'Required', 'Forbidden', 'NotSupported', 'Duplicate', 'NotFound', undefined];

const isText = (value: unknown): boolean => typeof value === 'string';
const isListOf = (value: unknown, isItem: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(isItem);
const isFieldError = (value: unknown): boolean =>
  isText(getField(value, 'field')) &&
  isText(getField(value, 'message')) &&
  types.some((type) => type === getField(value, 'type'));

const forms = new Map<string, [form: string, fits: (value: unknown) => boolean]>([
  ['errors', ['a list of { field, message, value, type }', (value) => isListOf(value, isFieldError)]],
  ['warnings', ['a list of strings', (value) => isListOf(value, isText)]],
  ['deny', ['a string', isText]],
  [
    'code',
    ['from 400 to 599', (value) => Number.isInteger(value) && Number(value) >= 400 && Number(value) < 600],
  ],
]);

/**
 * A handler that returns `false`, its errors or a changed object must not be taken to have admitted the request.
 * Nor may a refusal be one that the API server cannot decode: under `failurePolicy: 'Ignore'` that admits.
 */
export function assertVerdict(verdict: unknown): void {
  if (verdict === undefined) return;
  const advice = 'it has to return nothing, or { errors, deny, warnings }. A mutator changes its argument';
  if (!isJsonObject(verdict) || Object.prototype.toString.call(verdict) !== '[object Object]')
    throw new TypeError(advice);
  for (const [name, value] of Object.entries(verdict)) {
    const known = forms.get(name);
    if (!known) throw new TypeError(advice);
    const [form, fits] = known;
    if (value !== undefined && !fits(value))
      throw new TypeError(`"${name}" in its verdict has to be ${form}`);
  }
}
