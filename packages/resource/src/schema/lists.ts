// How server-side apply merges a list or an object that several field managers write.
import type { $ZodCheck, ParsePayload } from 'zod/v4/core';
import type { Place } from '../crd/place.js';
import { getField } from '../json.js';
import type { JSONSchemaProps } from '../kinds/index.js';
import { crdCheck } from './crd-check.js';

type List<Item> = readonly Item[] | null | undefined;

const refuseDuplicates =
  (identityOf: (item: unknown) => unknown) =>
  ({ value, issues }: ParsePayload): void => {
    if (!Array.isArray(value)) return;
    const seen = new Set<string>();
    for (const [position, item] of value.entries()) {
      const identity = JSON.stringify(identityOf(item));
      if (seen.has(identity)) {
        issues.push({
          code: 'custom',
          input: item,
          path: [position],
          message: `Duplicate value: ${identity}`,
          continue: true,
        });
      }
      seen.add(identity);
    }
  };

function withListType(schema: JSONSchemaProps, type: string, place: Place): JSONSchemaProps {
  if (schema['x-kubernetes-list-type'] !== undefined) {
    place.refuse('two ways to merge one list', 'Keep one of listMap(), listSet() and atomic()');
  }
  return { ...schema, 'x-kubernetes-list-type': type };
}

function itemsOf({ items }: JSONSchemaProps, what: string, place: Place): JSONSchemaProps {
  if (!items) place.refuse(`${what} on what is not a list`, 'Put it on the z.array()');
  if (items.nullable)
    place.refuse(`${what} over items that may be null`, 'Give the items a type without null');
  return items;
}

function assertKey(items: JSONSchemaProps, key: string, place: Place): void {
  const { properties = {}, required = [] } = items;
  const field = Object.hasOwn(properties, key) ? properties[key] : undefined;
  if (!field) {
    const names = Object.keys(properties);
    const advice = names.length > 0 ? `Use one of ${names.join(', ')}` : 'Use listSet() for plain values';
    place.refuse(`the list key "${key}", which the items lack`, advice);
  }
  if (field.type === 'object' || field.type === 'array' || field.nullable) {
    place.refuse(`the list key "${key}"`, 'Use a string, a number or a boolean that cannot be null');
  }
  if (!required.includes(key) && field.default === undefined) {
    place.refuse(`the optional list key "${key}"`, 'Make it required, or give it a default');
  }
}

/**
 * Keys a list of objects by some of their fields. No two items may share the keys, and each field manager
 * can apply its own items.
 *
 * @example
 * z.array(z.object({ name: z.string(), port: z.int() })).check(listMap('name'));
 */
export function listMap<Item = Record<string, unknown>>(
  key: NoInfer<keyof Item & string>,
  ...moreKeys: NoInfer<keyof Item & string>[]
): $ZodCheck<List<Item>> {
  const keys = [...new Set([key, ...moreKeys])];
  return crdCheck(
    (schema, place) => {
      const items = itemsOf(schema, 'listMap()', place);
      for (const name of keys) assertKey(items, name, place);
      return { ...withListType(schema, 'map', place), 'x-kubernetes-list-map-keys': [...keys] };
    },
    refuseDuplicates((item) => Object.fromEntries(keys.map((name) => [name, getField(item, name)]))),
  );
}

/**
 * Makes a list of strings, numbers or booleans a set. No two items may be equal, and each field manager can apply its own items.
 *
 * @example
 * z.array(z.string()).check(listSet());
 */
export function listSet(): $ZodCheck<List<unknown>> {
  return crdCheck(
    (schema, place) => {
      const items = itemsOf(schema, 'listSet()', place);
      // The server takes such a CRD, but then fails every apply that has the list.
      if (items.type === 'object' || items.type === 'array') {
        place.refuse('a set of objects or lists', 'Key the items with listMap(), or use a plain list');
      }
      return withListType(schema, 'set', place);
    },
    refuseDuplicates((item) => item),
  );
}

/**
 * Has an apply replace an object, a record or a list as a whole, so that one field manager owns all of it.
 * A list is atomic unless it has `listMap` or `listSet`.
 *
 * @example
 * z.record(z.string(), z.string()).check(atomic());
 */
export function atomic(): $ZodCheck<object | null | undefined> {
  return crdCheck((schema, place) => {
    if (schema.type === 'array') return withListType(schema, 'atomic', place);
    if (schema.type !== 'object')
      place.refuse('atomic() on a plain value', 'Put it on an object, a record or a list');
    return { ...schema, 'x-kubernetes-map-type': 'atomic' };
  });
}
