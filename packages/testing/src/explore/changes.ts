import { clone, getField, isEqual, isJsonObject, setField } from '@keelson/resource';
import { safeParse, type $ZodType } from 'zod/v4/core';
import { choices } from './stand-ins.js';
import { listNeighbours, listValues, unwrap, type Resolve } from './values.js';

type Path = readonly (string | number)[];

/** One edit of a spec. */
export interface Change {
  path: Path;
  /** `undefined` removes the field. */
  value: unknown;
  /** What to put at each shorter path first, if nothing is there. */
  parents: readonly unknown[];
  /** Puts the sample's own value back. */
  restores?: boolean;
  /** Whether the field is a boolean or an enum, which may switch others on. */
  isChoice?: boolean;
}

interface ListOptions {
  resolve?: Resolve;
  /** Hears of each field for which the schema suggests no value. */
  onNoValue?: (field: string) => void;
}

export const formatPath = (path: Path): string =>
  ['spec', ...path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))].join('');

/** As options name a field: `spec.users[*].name`. */
export const toPattern = (path: Path): string => formatPath(path).replace(/\[\d+\]/g, '[*]');

export function formatChange({ path, value }: Change): string {
  if (value === undefined) return `${formatPath(path)} removed`;
  const text = JSON.stringify(value);
  return `${formatPath(path)} = ${text.length > 80 ? `${text.slice(0, 60)}… (${text.length} characters)` : text}`;
}

/** Every single change to the sample that the schema suggests, and for each changed field the change that undoes it. */
export function listChanges(
  schema: $ZodType,
  sample: object,
  fixed: readonly string[],
  { resolve, onNoValue }: ListOptions = {},
): Change[] {
  const changes: Change[] = [];
  const unmatched = new Set(fixed);
  const visit = (field: $ZodType, path: Path, current: unknown, parents: readonly unknown[]): void => {
    const pattern = toPattern(path);
    unmatched.delete(pattern);
    if (fixed.includes(pattern)) return;
    // A spec is the author's own, however much it resembles a built-in type.
    const seen = unwrap(field, path.length > 0 ? resolve : undefined);
    if (choices.get(seen)?.isIdentity) return;
    const { def } = seen._zod;
    const values = listValues(field, resolve);
    const example = current ?? safeParse(field, undefined).data ?? values[0];
    const options: unknown[] = [];
    const descend = (inner: $ZodType, step: string | number, from = example): void =>
      visit(inner, [...path, step], readStep(from, step), [...parents, from]);

    if (def.type === 'object' && isJsonObject(example)) {
      if (current === undefined) options.push(example);
      for (const [name, inner] of Object.entries(def.shape)) descend(inner, name);
    } else if (def.type === 'array' && Array.isArray(example)) {
      const items = example as unknown[];
      const grown = listValues(def.element, resolve).map((item) => [...items, item]);
      options.push([], items, items.slice(1), items.slice(0, -1), items.toReversed());
      options.push(
        grown.find(
          (list) => !items.some((item) => isEqual(item, list.at(-1))) && safeParse(field, list).success,
        ) ?? items,
      );
      if (items.length > 0) descend(def.element, 0);
      else if (grown.length === 0) onNoValue?.(formatPath(path));
    } else if (def.type === 'record' && isJsonObject(example)) {
      const [key] = Object.keys(example);
      const added = listValues(def.keyType)
        .map(String)
        .find((name) => getField(example, name) === undefined);
      options.push({}, example);
      if (added !== undefined) options.push({ ...example, [added]: listValues(def.valueType, resolve)[0] });
      if (key !== undefined) descend(def.valueType, key);
    } else {
      options.push(...listNeighbours(field, current), ...values);
      if (options.length === 0) onNoValue?.(formatPath(path));
      const branch =
        def.type === 'union' &&
        isJsonObject(example) &&
        def.options.find((each) => safeParse(each, example).success);
      const inner = branch ? unwrap(branch)._zod.def : undefined;
      if (inner?.type === 'object')
        for (const [name, each] of Object.entries(inner.shape)) descend(each, name);
    }
    if (path.length === 0) return;
    if (field._zod.optin !== undefined && typeof path.at(-1) === 'string') options.push(undefined);
    if (!choices.has(seen) && safeParse(field, null).success) options.push(null);

    const original = path.reduce<unknown>(readStep, sample);
    const distinct = options.filter(
      (value, position) =>
        !isEqual(value, original) && options.findIndex((other) => isEqual(other, value)) === position,
    );
    const isChoice = ['boolean', 'enum', 'literal', 'union'].includes(def.type);
    changes.push(...distinct.map((value) => ({ path, value, parents, isChoice })));
    // A required field of a parent that the sample lacks goes back to the value that it was made with.
    const value = original === undefined && field._zod.optin === undefined ? current : original;
    if (distinct.length > 0) changes.push({ path, value, parents, restores: true });
  };
  visit(schema, [], sample, []);
  const [unknown] = unmatched;
  if (unknown !== undefined)
    throw new TypeError(
      `"fixed" names ${unknown}, which is no field that explore changes. Give paths such as 'spec.engine' or 'spec.users[*].name'.`,
    );
  // A change to a parent, such as removing it, would change a fixed field too.
  const keepsFixed = (change: Change): boolean =>
    fixed.every((pattern) => {
      const path = pattern
        .replaceAll('[*]', '.0')
        .split('.')
        .slice(1)
        .map((step) => (step === '0' ? 0 : step));
      return isEqual(
        path.reduce<unknown>(readStep, applyChange(sample, change)),
        path.reduce<unknown>(readStep, sample),
      );
    });
  return changes.filter(keepsFixed);
}

export function applyChange(spec: object, { path, value, parents }: Change): object {
  const copy = clone(spec);
  let parent: unknown = copy;
  for (const [depth, step] of path.entries()) {
    const isLast = depth === path.length - 1;
    const present = readStep(parent, step) ?? undefined;
    if (typeof parent !== 'object' || parent === null || (present === undefined && value === undefined))
      break;
    if (isLast || present === undefined)
      setField(parent as Record<string, unknown>, String(step), clone(isLast ? value : parents[depth + 1]));
    parent = readStep(parent, step);
  }
  // This drops the fields that are `undefined`.
  return JSON.parse(JSON.stringify(copy)) as object;
}

export function readStep(value: unknown, step: string | number): unknown {
  return Array.isArray(value) ? (value as unknown[])[Number(step)] : getField(value, String(step));
}
