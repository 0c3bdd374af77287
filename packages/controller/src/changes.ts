import type { ObjectEvent } from '@keelson/cache';
import { getField, isEqual, isJsonObject } from '@keelson/resource';
import type { WriteRecord } from './pass/pass-backend.js';

const serverCounters = new Set(['metadata.resourceVersion', 'metadata.generation']);

export function changedPaths(before: unknown, after: unknown, path: string[] = []): string[][] {
  if (isEqual(before, after) || serverCounters.has(path.join('.'))) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, position) =>
      changedPaths(item, after[position], [...path, String(position)]),
    );
  }
  if (!isJsonObject(before) || !isJsonObject(after)) return [path];
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...names].flatMap((name) =>
    changedPaths(getField(before, name), getField(after, name), [...path, name]),
  );
}

/** The first ten fields that an update changed, to show to people. Not even the keys of a Secret's data are among them. */
export function changedFields({ previous, object }: ObjectEvent & { type: 'updated' }): string[] {
  const isSecret = object.kind === 'Secret' && object.apiVersion === 'v1';
  const fields = changedPaths(previous, object).map((path) =>
    isSecret && path[0] === 'data' ? 'data' : path.join('.'),
  );
  return [...new Set(fields)].slice(0, 10);
}

/** Whether the event is the watch's report of this write. */
export function caused({ request, version }: WriteRecord, event: ObjectEvent): boolean {
  const { kind, metadata } = event.object;
  if (request.resource.kind !== kind) return false;
  if (request.verb === 'delete') return event.type !== 'added' && request.name === metadata.name;
  if (version !== metadata.resourceVersion) return false;
  // A write that changes nothing is answered with the version of someone else's change.
  if (event.type !== 'updated' || Array.isArray(request.body)) return true;
  if (getField(getField(request.body, 'metadata'), 'resourceVersion') === version) return false;
  return changedPaths(event.previous, event.object).some(
    (path) => path.reduce<unknown>(step, request.body) !== undefined,
  );
}

function step(value: unknown, name: string): unknown {
  return Array.isArray(value) ? value : getField(value, name);
}
