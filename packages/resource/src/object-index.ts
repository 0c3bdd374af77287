import type { KindRef } from './kind.js';
import type { KubeObject } from './object.js';

/** A way to look up cached objects by values that they hold. */
export interface Index<T extends KubeObject = KubeObject> {
  readonly kind: KindRef<T>;
  /** The values under which `object` is found. `undefined` entries are skipped. */
  valuesOf(object: T): readonly (string | undefined)[];
  /** For the `index` option of `list`. */
  equals(value: string): IndexQuery<T>;
}

/** One value of an index, from `equals`, for the `index` option of `list`. */
export interface IndexQuery<T extends KubeObject = KubeObject> {
  readonly index: Index<T>;
  readonly value: string;
}

/**
 * Defines an index. Listed in a reconciler's `indexes`, it makes a look-up cost the size of its answer.
 *
 * @example
 * const byTls = index(Database, (db) => [db.spec.tlsSecret]);
 * await client.list(Database, { namespace, index: byTls.equals('my-tls') });
 */
export function index<T extends KubeObject>(
  kind: KindRef<T>,
  valuesOf: (object: T) => readonly (string | undefined)[],
): Index<T> {
  const self: Index<T> = { kind, valuesOf, equals: (value) => ({ index: self, value }) };
  return self;
}

/** An object on which the index's function throws is under no value, so that it cannot fail others' look-ups. */
export function matchesIndex(query: IndexQuery, object: KubeObject): boolean {
  try {
    return query.index.valuesOf(object).includes(query.value);
  } catch {
    return false;
  }
}
