import { isEqual, isJsonObject } from '@keelson/resource';
import { findMissingPart, getOwnedChild, type OwnedPath } from './field-set.js';
import { isStoredAs } from './is-applied.js';

/**
 * The paths in `fieldsV1` at which `stored` does not hold the value that `body` gives. It walks the three trees
 * together, as it runs for each dependent that is created, and again at each start.
 */
export function listRewritten(body: object, stored: object, fieldsV1: object): OwnedPath[] {
  const rewritten: OwnedPath[] = [];
  const visit = (tree: object, wantedParent: unknown, foundParent: unknown, parent: OwnedPath): void => {
    for (const step in tree) {
      const wanted = step === '.' ? undefined : getOwnedChild(wantedParent, step);
      if (wanted === undefined) continue;
      const found = getOwnedChild(foundParent, step);
      if (isEqual(wanted, found)) continue;
      const [subtree = {}, path] = [(tree as Partial<Record<string, object>>)[step], [...parent, step]];
      if (Object.keys(subtree).length > 0) visit(subtree, wanted, found, path);
      else if (!asksForNothing(wanted, found) && !isStoredAs(wanted, found))
        rewritten.push(findMissingPart(stored, path) ?? path);
    }
  };
  visit(fieldsV1, body, stored, []);
  return rewritten;
}

/** An empty map may hold others' fields, and built-in kinds store no zero value. */
function asksForNothing(wanted: unknown, found: unknown): boolean {
  return isJsonObject(wanted)
    ? Object.values(wanted).every((value) => value === undefined)
    : !wanted && !found;
}
