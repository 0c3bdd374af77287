import type { ObjectEvent } from '@keelson/cache';
import { describeObject } from '@keelson/resource';
import { changedFields } from './changes.js';
import { caused, stripValues, type SentWrite } from './echoes.js';
import type { WriteRecord } from './pass/pass-backend.js';

/** Passes in a row, each set off by the writes of those before, that make a loop. */
const loopLength = 10;
const keysFollowed = 1000;
const writesKept = 32;

interface Streak {
  length: number;
  writes: SentWrite[];
  /** Set once it is a loop. */
  change: string | undefined;
  /** When its first and last passes ended, by `performance.now()`. */
  since: number;
  lastAt: number;
}

/** Notices a reconciler that keeps triggering itself. */
export class LoopDetector {
  readonly #streaks = new Map<string, Streak>();

  /** The keys that are in a loop, each with what keeps changing. */
  get loops(): { key: string; change: string; since: number; lastAt: number }[] {
    return [...this.#streaks].flatMap(([key, { change, since, lastAt }]) =>
      change === undefined ? [] : { key, change, since, lastAt },
    );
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

    // Most streaks end at their second pass, so only those that last pay for outlines.
    const earlier = streak?.writes.map(stripValues) ?? [];
    const isEcho =
      causes.length > 0 && causes.every((event) => earlier.some((write) => caused(write, event)));
    const length = isEcho ? (streak?.length ?? 0) + 1 : 0;
    const isDue = length >= loopLength && Number.isInteger(Math.log10(length / loopLength));
    const change = isDue
      ? [...new Set(causes.map(describeChange))].join('; ')
      : isEcho
        ? streak?.change
        : undefined;
    const lastAt = performance.now();
    const since = isEcho && streak ? streak.since : lastAt;
    this.#streaks.set(key, {
      length,
      change,
      since,
      lastAt,
      writes: [...earlier, ...sent].slice(-writesKept),
    });
    if (this.#streaks.size > keysFollowed) this.#streaks.delete(this.#streaks.keys().next().value ?? key);
    return isDue ? change : undefined;
  }
}

function describeChange(event: ObjectEvent): string {
  const subject = describeObject(event.object);
  return event.type === 'updated'
    ? `${changedFields(event).join(', ')} of ${subject}`
    : `${subject} is ${event.type}`;
}
