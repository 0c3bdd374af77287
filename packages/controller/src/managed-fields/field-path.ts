import { getField } from '@keelson/resource';

const stepPattern = /(?:^|\.)([^.[\]]+)|\["([^"]+)"\]|\[([^\]"]+)\]/gy;

/**
 * Splits a path such as `spec.containers[0].env` or `metadata.labels["example.com/tier"]` into its steps.
 * Returns `undefined` for text that is no path.
 */
export function parseFieldPath(text: string): string[] | undefined {
  const matches = [...text.matchAll(stepPattern)];
  if (text === '' || matches.map(([whole]) => whole).join('') !== text) return undefined;
  return matches.map(([, name, quoted, bracketed]) => name ?? quoted ?? bracketed ?? '');
}

/** A field of an object, or the item of a list that has this position or this `name`. */
export function getChild(parent: unknown, step: string): unknown {
  if (!Array.isArray(parent)) return getField(parent, step);
  const items: unknown[] = parent;
  return /^\d+$/.test(step) ? items[Number(step)] : items.find((item) => getField(item, 'name') === step);
}
