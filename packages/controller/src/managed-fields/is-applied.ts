// An apply changes nothing if it names exactly the fields that its manager owns, with the stored values.
// Wherever that cannot be told from `managedFields` alone, the answer here is no, and the apply is sent.
import { controllerUid, type FieldManager } from '@keelson/cache';
import { controllerOf, isEqual, isJsonObject, type JsonObject, type KubeObject } from '@keelson/resource';

/** A node of `fieldsV1`, in a form that is quick to walk. A leaf has neither fields nor items. */
interface Owned {
  fields: Map<string, Owned>;
  /** `keys` identify an item of a map list, and `value` one of a set. */
  items: { keys?: [string, unknown][]; value?: unknown; owned: Owned }[];
}

const compiled = new WeakMap<FieldManager, Owned>();
const leaf: Owned = { fields: new Map(), items: [] };
/**
 * A map that is a leaf is atomic, or it was applied empty and holds the server's defaults. Selectors and
 * references, which are nearly all the atomic maps, get no defaults.
 */
const atomicName = /(selector|ref)$/i;

export function isApplied(body: KubeObject, stored: KubeObject, manager: FieldManager): boolean {
  if (manager.applied === undefined) return false;
  const owned = compiled.get(manager) ?? compile(JSON.parse(manager.applied) as JsonObject);
  compiled.set(manager, owned);
  // These say which object is meant, and nobody owns them.
  const {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion, ...metadata },
    ...rest
  } = body;
  const content = Object.values(metadata).some((value: unknown) => value !== undefined)
    ? { metadata, ...rest }
    : rest;
  return matchesFields(content, stored as unknown as JsonObject, owned, controllerOf(stored)?.uid);
}

function compile(tree: JsonObject): Owned {
  const owned: Owned = { fields: new Map(), items: [] };
  for (const [step, subtree] of Object.entries(tree)) {
    const [text, child] = [step.slice(2), compile(subtree as JsonObject)];
    if (step.startsWith('f:')) owned.fields.set(text, child);
    else if (step.startsWith('k:'))
      owned.items.push({ keys: Object.entries(JSON.parse(text) as JsonObject), owned: child });
    // No value is undefined, so an item of any other form matches nothing.
    else if (step !== '.')
      owned.items.push({ value: step.startsWith('v:') ? JSON.parse(text) : undefined, owned: child });
  }
  return owned.fields.size + owned.items.length > 0 ? owned : leaf;
}

function matches(wanted: unknown, stored: unknown, owned: Owned, ownerUid: string | undefined): boolean {
  if (owned === leaf) return wanted !== null && isEqual(wanted, stored);
  if (Array.isArray(wanted)) return Array.isArray(stored) && matchesItems(wanted, stored, owned, ownerUid);
  return isJsonObject(wanted) && isJsonObject(stored) && matchesFields(wanted, stored, owned, ownerUid);
}

function matchesFields(
  wanted: JsonObject,
  stored: JsonObject,
  { fields, items }: Owned,
  ownerUid: string | undefined,
): boolean {
  let count = 0;
  for (const name in wanted) {
    const value = wanted[name];
    if (value === undefined) continue;
    const owned = fields.get(name);
    if (!owned || !matches(value, stored[name], owned, ownerUid)) return false;
    if (owned === leaf && isJsonObject(value) && Object.keys(value).length > 0 && !atomicName.test(name))
      return false;
    count++;
  }
  return count === fields.size && items.length === 0;
}

function matchesItems(
  wanted: unknown[],
  stored: unknown[],
  { fields, items }: Owned,
  ownerUid: string | undefined,
): boolean {
  if (wanted.length !== items.length || fields.size > 0) return false;
  let previous = -1;
  for (const item of wanted) {
    const isItem = (candidate: unknown, { keys, value }: Owned['items'][number]): boolean =>
      keys
        ? isJsonObject(candidate) &&
          // The body may leave a key to its default, as a port does with `protocol`.
          keys.every(
            ([name, key]) =>
              candidate[name] === undefined || candidate[name] === (key === controllerUid ? ownerUid : key),
          )
        : candidate === value;
    const found = items.find((each) => isItem(item, each));
    const position = found ? stored.findIndex((each) => isItem(each, found)) : -1;
    // An apply puts the items into its own order, and drops a stored item that repeats a key.
    if (!found || position <= previous || stored.findLastIndex((each) => isItem(each, found)) !== position)
      return false;
    if (!matches(item, stored[position], found.owned, ownerUid)) return false;
    previous = position;
  }
  return true;
}
