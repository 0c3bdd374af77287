import { clone } from '@keelson/resource';
import { jsonPatchType, mergePatchType, strategicPatchType, type Patch } from './patch.js';

type NamedFields<T> = { [Name in keyof T as Name extends symbol ? never : Name]: T[Name] };

/** Any part of a `T`. `null` removes a field, and a list replaces the whole list. */
export type MergePatchBody<T> = unknown extends T
  ? unknown
  : T extends readonly unknown[]
    ? Readonly<T>
    : T extends object
      ? { [Name in keyof NamedFields<T>]?: MergePatchBody<NamedFields<T>[Name]> | null }
      : T;

/** Any part of a `T`, list entries included, with directives such as `$patch: 'delete'`. */
export type StrategicPatchBody<T> = unknown extends T
  ? unknown
  : T extends readonly (infer Item)[]
    ? readonly StrategicPatchBody<Item>[]
    : T extends object
      ? StrategicFields<T> | (StrategicFields<T> & Directives<T>)
      : T;

type StrategicFields<T> = {
  [Name in keyof NamedFields<T>]?: StrategicPatchBody<NamedFields<T>[Name]> | null;
};

/** Optional as a whole, since a value of an interface type, such as a `Container`, fits no index signature. */
type Directives<T> = string extends keyof T ? unknown : { [directive: `$${string}`]: unknown };

/** One step of a JSON patch (RFC 6902). */
export type JsonPatchOperation =
  | { op: 'add' | 'replace' | 'test'; path: string; value: unknown }
  | { op: 'remove'; path: string }
  | { op: 'move' | 'copy'; from: string; path: string };

function fixedPatch(contentType: string, body: object): Patch {
  const copy = clone(body);
  return { contentType, render: () => copy };
}

/**
 * A JSON merge patch (RFC 7386): objects merge, `null` removes, and a list replaces the whole list.
 *
 * @example
 * await client.patch(deployment, mergePatch({ spec: { paused: true } }));
 */
export function mergePatch<T>(body: NoInfer<MergePatchBody<T>> & object): Patch<T> {
  return fixedPatch(mergePatchType, body);
}

/**
 * A strategic merge patch: as `mergePatch`, but lists such as `containers` merge by key. Built-in kinds only.
 *
 * @example
 * await client.patch(pod, strategicMergePatch({ spec: { containers: [{ name: 'app', image }] } }));
 */
export function strategicMergePatch<T>(body: NoInfer<StrategicPatchBody<T>> & object): Patch<T> {
  return fixedPatch(strategicPatchType, body);
}

/**
 * A JSON patch (RFC 6902): steps that all apply, or none does.
 *
 * @example
 * await client.patch(node, jsonPatch([{ op: 'remove', path: jsonPointer('metadata', 'labels', 'example.com/gpu') }]));
 */
export function jsonPatch(operations: readonly JsonPatchOperation[]): Patch {
  return fixedPatch(jsonPatchType, operations);
}

/**
 * Joins field names into a JSON Pointer, escaping the `/` in keys like `example.com/gpu`.
 *
 * @example
 * jsonPointer('status', 'capacity', 'example.com/gpu'); // '/status/capacity/example.com~1gpu'
 */
export function jsonPointer(...segments: (string | number)[]): string {
  return segments
    .map((segment) => `/${String(segment).replaceAll('~', '~0').replaceAll('/', '~1')}`)
    .join('');
}

/** The reverse of `jsonPointer`. */
export function parsePointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));
}
