// Reads and writes `fieldsV1`, the tree in which `managedFields` lists the fields that a manager owns.
import {
  formatPath,
  getField,
  isJsonObject,
  type JsonObject,
  type ManagedFieldsEntry,
  type PathStep,
} from '@keelson/resource';
import { getChild } from './field-path.js';
import { findCandidates } from './item-index.js';

/**
 * A path in that tree. `f:name` is a field, `k:{"name":"app"}` the list item with those keys, and `v:"a"`
 * a value in a set. A last step of `.` stands for the parent itself, without its content.
 */
export type OwnedPath = readonly string[];

export function listOwnedPaths({ fieldsV1 = {} }: ManagedFieldsEntry): OwnedPath[] {
  const listLeaves = (tree: object): OwnedPath[] =>
    Object.entries(tree as Record<string, object>).flatMap(([step, subtree]) =>
      Object.keys(subtree).length === 0 ? [[step]] : listLeaves(subtree).map((rest) => [step, ...rest]),
    );
  return listLeaves(fieldsV1);
}

export function buildFieldsV1(paths: readonly OwnedPath[]): JsonObject {
  const root: JsonObject = {};
  for (const path of paths) {
    let tree = root;
    for (const step of path) if (step !== '.') tree = (tree[step] ??= {}) as JsonObject;
    tree['.'] = {};
  }
  // As the server writes it: a node without children needs no `.`.
  const tidy = (tree: JsonObject): JsonObject =>
    Object.keys(tree).join() === '.'
      ? {}
      : Object.fromEntries(Object.entries(tree).map(([step, child]) => [step, tidy(child as JsonObject)]));
  return tidy(root);
}

export function startsWith(path: OwnedPath, prefix: OwnedPath): boolean {
  return prefix.every((step, position) => path[position] === step);
}

/**
 * Translates a path in the object's JSON. Only `managedFields` tells which keys identify a list's items,
 * so the result ends at a list in which nobody owns single items.
 */
export function toOwnedPath(
  object: unknown,
  steps: readonly PathStep[],
  known: readonly OwnedPath[],
): OwnedPath {
  const path: string[] = [];
  let value = object;
  for (const step of steps) {
    const child = getChild(value, step);
    const isThisItem = (candidate: OwnedPath): boolean =>
      startsWith(candidate, path) && matchesItem(candidate[path.length] ?? '', child);
    const isField = !Array.isArray(value) && typeof step === 'string';
    const next = isField ? `f:${step}` : known.find(isThisItem)?.[path.length];
    if (next === undefined) break;
    path.push(next);
    value = child;
  }
  return path;
}

/** The shortest start of `path` that `object` lacks, or `undefined` if it has the whole path. */
export function findMissingPart(object: unknown, path: OwnedPath): OwnedPath | undefined {
  const position = path.findIndex((_, last) => getOwnedValue(object, path.slice(0, last + 1)) === undefined);
  return position < 0 ? undefined : path.slice(0, position + 1);
}

export function getOwnedValue(object: unknown, path: OwnedPath): unknown {
  return path.reduce(getOwnedChild, object);
}

export function getOwnedChild(parent: unknown, step: string): unknown {
  if (step === '.') return parent;
  if (Array.isArray(parent)) return findItem(parent, step);
  return getField(parent, step.slice(2)) ?? undefined;
}

/** As in `spec.containers[app].image`. */
export function formatOwnedPath(path: OwnedPath): string {
  const toStep = (step: string): PathStep => {
    if (step.startsWith('f:')) return step.slice(2);
    const keys: unknown = JSON.parse(step.slice(2));
    return { name: isJsonObject(keys) ? Object.values(keys).join(',') : String(keys) };
  };
  return formatPath('', path.filter((step) => step !== '.').map(toStep));
}

function findItem(list: readonly unknown[], step: string): unknown {
  if (step.startsWith('f:')) return undefined;
  const probe: unknown = JSON.parse(step.slice(2));
  const names = isJsonObject(probe) ? Object.keys(probe) : [];
  const matching = findCandidates(list, names, probe)
    .map((at) => list[at])
    .filter((item) => matchesItem(step, item, probe));
  // Of the ports 53 and 53/UDP, both may be meant by the keys of the second.
  return matching.find((item) => names.every((name) => getField(item, name) !== undefined)) ?? matching[0];
}

/** `parsed` is the step's value or keys, if the caller has them. */
function matchesItem(step: string, item: unknown, parsed?: unknown): boolean {
  if (step.startsWith('v:')) return (parsed ?? JSON.parse(step.slice(2))) === item;
  if (!step.startsWith('k:') || !isJsonObject(item)) return false;
  const keys = (parsed ?? JSON.parse(step.slice(2))) as JsonObject;
  // An item that is yet to be stored may leave a key to its default, as a port does with `protocol`.
  return Object.keys(keys).every((name) => (item[name] ?? keys[name]) === keys[name]);
}
