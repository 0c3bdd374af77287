import { parseInteger, type Requirement } from './requirement.js';

/** `value` is undefined for an absent label. */
function accepts({ operator, values }: Requirement, value: string | undefined): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'GreaterThan':
    case 'LessThan': {
      const [actual, bound] = [parseInteger(value), parseInteger(values[0])];
      if (actual === undefined || bound === undefined) return false;
      return operator === 'GreaterThan' ? actual > bound : actual < bound;
    }
  }
}

/** Whether the server would select an object that has these labels. */
export function matchesLabels(
  requirements: readonly Requirement[],
  labels: Readonly<Record<string, string>> | undefined,
): boolean {
  return requirements.every((requirement) =>
    accepts(
      requirement,
      labels && Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined,
    ),
  );
}

/** All of `known` concern the key of `wanted`. */
function implies(known: readonly Requirement[], wanted: Requirement): boolean {
  const isPossible = (value: string | undefined): boolean => known.every((term) => accepts(term, value));
  const candidates: readonly (string | undefined)[] | undefined = known.some(
    (term) => term.operator === 'DoesNotExist',
  )
    ? [undefined]
    : known.find((term) => term.operator === 'In')?.values;
  if (candidates) return candidates.filter(isPossible).every((value) => accepts(wanted, value));

  switch (wanted.operator) {
    case 'Exists':
      return !isPossible(undefined);
    case 'NotIn':
      return !wanted.values.some(isPossible);
    case 'GreaterThan':
    case 'LessThan':
      // A bound in the same direction is at least as tight if it shuts out the wanted bound itself.
      return known.some((term) => term.operator === wanted.operator && !accepts(term, wanted.values[0]));
    case 'In':
    case 'DoesNotExist':
      return false;
  }
}

/**
 * Whether all that `narrow` selects is also selected by `wide`. True is certain; false is also the answer
 * in a few odd cases, such as a `narrow` that contradicts itself.
 */
export function impliesLabels(narrow: readonly Requirement[], wide: readonly Requirement[]): boolean {
  return wide.every((wanted) =>
    implies(
      narrow.filter((term) => term.key === wanted.key),
      wanted,
    ),
  );
}
