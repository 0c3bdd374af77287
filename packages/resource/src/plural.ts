import type { KindRef } from './kind.js';
import type { KubeObject } from './object.js';

/** The first rule that matches the lower-case kind gives its plural. */
const rules: readonly (readonly [RegExp, string])[] = [
  [/^(data|equipment|information|metadata|news|series|sheep|fish)$/, '$1'],
  [/^person$/, 'people'],
  [/child$/, 'children'],
  [/(ind|vert)ex$/, '$1ices'],
  [/(matr|append)ix$/, '$1ices'],
  [/sis$/, 'ses'],
  [/(kni|wi|li)fe$/, '$1ves'],
  [/(el|al|ol)f$/, '$1ves'],
  [/([^aeiou])y$/, '$1ies'],
  [/(ss|us|alias|ch|sh|x|z)$/, '$1es'],
  [/s?$/, 's'],
];

/** The kind's own `plural` if it has one, else the lower-case English plural that kubebuilder would choose. */
export function pluralOf({ kind, plural }: KindRef<KubeObject>): string {
  if (plural !== undefined) return plural;
  const singular = kind.toLowerCase();
  const rule = rules.find(([ending]) => ending.test(singular));
  return rule ? singular.replace(...rule) : singular;
}
