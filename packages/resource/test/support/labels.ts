import fc from 'fast-check';

// "in" is also an operator, and "constructor" is a property of every object.
const keys = ['example.com/a', 'constructor'];
const values = ['', 'in', '1', '02', '3', '9223372036854775808'];

/** Every way to give each key a value or none. */
export const labelSets = keys.reduce<Record<string, string>[]>(
  (sets, key) => sets.flatMap((set) => [set, ...values.map((value) => ({ ...set, [key]: value }))]),
  [{}],
);

const key = fc.constantFrom(...keys);
const value = fc.constantFrom(...values);
const space = fc.constantFrom('', ' ', '\t');
const list = fc.uniqueArray(value, { maxLength: 3 }).map((items) => `(${items.join(', ')})`);

const term = fc
  .oneof(
    fc.tuple(fc.constantFrom('', '!'), space, key),
    fc.tuple(key, space, fc.constantFrom('=', '==', '!='), space, value),
    fc.tuple(key, fc.constantFrom(' in', ' notin'), space, list),
    fc.tuple(key, fc.constantFrom('>', '<'), space, fc.constantFrom('0', '1', '2', '03')),
  )
  .map((parts) => parts.join(''));

/** Valid label selectors. */
export const selectorTexts = fc.array(term, { maxLength: 3 }).map((terms) => terms.join(','));

/** Label selectors that are mostly invalid. */
export const tokenSoup = fc
  .array(fc.oneof(key, value, term, fc.constantFrom(...'!=(),<> -/'.split(''), ' in ', ' notin ')), {
    maxLength: 5,
  })
  .map((tokens) => tokens.join(''));
