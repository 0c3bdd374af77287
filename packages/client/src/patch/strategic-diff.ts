import { getField, isEqual, isJsonObject, setField, type JsonObject } from '@keelson/resource';
import { diffValue, fieldNames, unlessEmpty } from './merge-diff.js';
import { anyField, type FieldRule, type MergeRules } from './merge-rules.js';

/** The strategic merge patch from `before` to `after`, or `undefined` when they agree. */
export function strategicDiff(
  before: JsonObject,
  after: JsonObject,
  rules: MergeRules | undefined,
): JsonObject | undefined {
  const patch: JsonObject = {};
  for (const name of fieldNames(before, after)) {
    const [old, wanted] = [getField(before, name), getField(after, name)];
    if (isEqual(old, wanted)) continue;
    const rule = rules?.get(name) ?? rules?.get(anyField);
    for (const [key, change] of Object.entries(diffField(name, old, wanted, rule))) {
      if (change !== undefined) setField(patch, key, change);
    }
  }
  return unlessEmpty(patch);
}

/** The field's own entry in the patch, and the directives that go beside it. */
function diffField(name: string, before: unknown, after: unknown, rule: FieldRule | undefined): JsonObject {
  // A list that is gone loses only the entries that were seen, so those that others added since stay.
  const list = after ?? [];
  if (rule?.merge && Array.isArray(before) && Array.isArray(list)) {
    return rule.mergeKey === undefined
      ? diffSet(name, before, list)
      : diffKeyedList(name, before as JsonObject[], list as JsonObject[], rule.mergeKey, rule);
  }
  if (rule && isJsonObject(before) && isJsonObject(after)) {
    return { [name]: rule.replace ? after : diffObject(before, after, rule) };
  }
  return { [name]: diffValue(before, after) };
}

function diffObject(before: JsonObject, after: JsonObject, rule: FieldRule): JsonObject | undefined {
  const patch = strategicDiff(before, after, rule.fields);
  if (!patch || !rule.retainKeys) return patch;
  // The server refuses a patch that sets a field which it is not told to retain.
  const isKept = (name: string): boolean =>
    !name.startsWith('$') && (getField(after, name) ?? getField(patch, name) ?? null) !== null;
  return { ...patch, $retainKeys: [...fieldNames(after, patch)].filter(isKept).sort() };
}

function diffSet(name: string, before: unknown[], after: unknown[]): JsonObject {
  const [had, wanted] = [new Set(before), new Set(after)];
  if (isEqual([...had], [...wanted])) return {};
  return {
    [name]: unlessNone([...wanted].filter((value) => !had.has(value))),
    [`$deleteFromPrimitiveList/${name}`]: unlessNone([...had].filter((value) => !wanted.has(value))),
    [`$setElementOrder/${name}`]: unlessNone([...wanted]),
  };
}

function diffKeyedList(
  name: string,
  before: JsonObject[],
  after: JsonObject[],
  mergeKey: string,
  rule: FieldRule,
): JsonObject {
  const [had, wanted] = [byKey(before, mergeKey), byKey(after, mergeKey)];
  // Such as port 53 for both TCP and UDP: merged by key, one entry would overwrite the other.
  if (!had || !wanted) return { [name]: [...after, { $patch: 'replace' }] };

  const entries: JsonObject[] = [];
  for (const [key, entry] of wanted) {
    const old = had.get(key);
    const change = old ? diffObject(old, entry, rule) : entry;
    if (change) entries.push({ [mergeKey]: key, ...change });
  }
  if (entries.length === 0 && isEqual([...had.keys()], [...wanted.keys()])) return {};
  for (const key of had.keys()) if (!wanted.has(key)) entries.push({ [mergeKey]: key, $patch: 'delete' });
  return {
    [name]: unlessNone(entries),
    [`$setElementOrder/${name}`]: unlessNone([...wanted.keys()].map((key) => ({ [mergeKey]: key }))),
  };
}

/** `undefined` when the key does not tell the entries apart. */
function byKey(list: JsonObject[], mergeKey: string): Map<unknown, JsonObject> | undefined {
  const entries = new Map(list.map((entry) => [getField(entry, mergeKey), entry]));
  return entries.size === list.length && !entries.has(undefined) ? entries : undefined;
}

function unlessNone<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
