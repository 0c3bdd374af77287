import type { ObjectEvent } from '@keelson/cache';
import { describeObject, getField, isEqual, isJsonObject } from '@keelson/resource';
import type { WriteRecord } from './pass/pass-backend.js';

/** Passes in a row, each set off by the writes of those before, that make a loop. */
const loopLength = 10;
const keysFollowed = 1000;
const writesKept = 32;

/** Notices a reconciler that keeps triggering itself. */
export class LoopDetector {
  readonly #streaks = new Map<
    string,
    { length: number; writes: WriteRecord[]; change?: string | undefined }
  >();

  /** The keys that are in a loop, each with what keeps changing. */
  get loops(): { key: string; change: string }[] {
    return [...this.#streaks].flatMap(([key, { change }]) => (change === undefined ? [] : { key, change }));
  }

  /** Takes a finished pass. Returns what keeps changing, when a loop is first seen and ever more rarely after. */
  observe(
    key: string,
    causes: readonly ObjectEvent[],
    passWrites: readonly WriteRecord[],
  ): string | undefined {
    const streak = this.#streaks.get(key);
    const sent = passWrites.filter(({ skipped }) => !skipped);
    this.#streaks.delete(key);
    if (sent.length === 0) return undefined;

    const earlier = streak?.writes ?? [];
    const isEcho =
      causes.length > 0 && causes.every((event) => earlier.some((write) => caused(write, event)));
    const length = isEcho ? (streak?.length ?? 0) + 1 : 0;
    const isDue = length >= loopLength && Number.isInteger(Math.log10(length / loopLength));
    const change = isDue
      ? [...new Set(causes.map(describeChange))].join('; ')
      : isEcho
        ? streak?.change
        : undefined;
    this.#streaks.set(key, { length, change, writes: [...earlier, ...sent].slice(-writesKept) });
    if (this.#streaks.size > keysFollowed) this.#streaks.delete(this.#streaks.keys().next().value ?? key);
    return isDue ? change : undefined;
  }
}

function caused({ request, version }: WriteRecord, event: ObjectEvent): boolean {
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

function describeChange(event: ObjectEvent): string {
  const subject = describeObject(event.object);
  if (event.type !== 'updated') return `${subject} is ${event.type}`;
  const paths = changedPaths(event.previous, event.object).map((path) => path.join('.'));
  return `${paths.slice(0, 10).join(', ')} of ${subject}`;
}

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
