import type { KindRef } from './kind.js';
import type { KubeObject } from './object.js';

/** The first rule that matches the lower-case kind gives its plural. */
const rules: readonly (readonly [RegExp, string])[] = [
  [/(data|^equipment|^information|^fish|^sheep)$/, '$1'],
  [/person$/, 'people'],
  [/child$/, 'children'],
  [/(?<!hu)man$/, 'men'],
  [/(dat|i)um$/, '$1a'],
  [/criterion$/, 'criteria'],
  [/(ind|vert)ex$/, '$1ices'],
  [/(matr|append)ix$/, '$1ices'],
  [/(s|^ax)is$/, '$1es'],
  [/(i)fe$|(l|r|ea|oa)f$/, '$1$2ves'],
  [/quiz$/, 'quizzes'],
  [/([^aeiou])y$/, '$1ies'],
  [/(ss|us|^alias|ch|sh|x|z|(?<![io]|phot)o)$/, '$1es'],
  [/s?$/, 's'],
];

/**
 * The kind's own `plural` if it has one. Otherwise the lower-case plural that kubebuilder would choose
 * (`Repo` gives `repoes`, `Redis` gives `redis`), but for rare irregular nouns such as `Corpus`.
 */
export function pluralOf({ kind, plural }: KindRef<KubeObject>): string {
  if (plural !== undefined) return plural;
  const singular = kind.toLowerCase();
  const rule = rules.find(([ending]) => ending.test(singular));
  return rule ? singular.replace(...rule) : singular;
}
