import type { ObjectEvent } from '@keelson/cache';
import { describeObject, setRecent } from '@keelson/resource';
import type { Clock } from '@keelson/timing';
import { deleteKeys } from '../collections.js';
import type { Reconciliation } from '../reconciliation/reconciliation.js';
import type { ReconcileRequest } from '../sources/request.js';
import { changedFields, formatFields } from '../writes/changes.js';
import { caused, mayHaveCaused, stripValues, type SentWrite } from '../writes/own-writes.js';
import type { Observer, Outcome } from './observer.js';

/** This many reconciles in a row, each set off by the writes of those before, make a loop. */
const loopLength = 10;
const keysFollowed = 1000;
const writesKept = 32;
const causesKept = 16;

/** Reconciles in a row of one key, each set off by the writes of those before. */
interface Streak {
  length: number;
  writes: SentWrite[];
  /** What keeps changing. Set once the streak is a loop. */
  change: string | undefined;
  /** When the first and the last of them ended, by `clock.monotonic()`. */
  since: number;
  lastAt: number;
}

/** One event from someone else rules out a loop. The events are then let go, as each holds whole objects. */
type Causes = ObjectEvent[] | 'others';

/** Notices a reconciler that keeps triggering itself. */
export class LoopDetector implements Observer {
  readonly #clock: Clock;
  readonly #streaks = new Map<string, Streak>();
  /** What is behind each waiting key, and behind each running reconcile. */
  readonly #waitingCauses = new Map<string, Causes>();
  readonly #runningCauses = new Map<string, Causes | undefined>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The keys that are in a loop, each with what keeps changing. */
  get loops(): { key: string; change: string; since: number; lastAt: number }[] {
    return [...this.#streaks].flatMap(([key, { change, since, lastAt }]) =>
      change === undefined ? [] : { key, change, since, lastAt },
    );
  }

  requested(key: string, { event }: Omit<ReconcileRequest, 'key'>): void {
    const causes = this.#waitingCauses.get(key) ?? [];
    if (!event || event.initial || causes === 'others') return;
    this.#waitingCauses.set(key, [...causes, event].slice(-causesKept));
    // The writes of a running reconcile are not known yet.
    if (!this.#runningCauses.has(key)) this.#releaseForeignCauses(key);
  }

  started({ key }: Reconciliation): void {
    this.#runningCauses.set(key, this.#waitingCauses.get(key));
    this.#waitingCauses.delete(key);
  }

  dropped(covers: (key: string) => boolean): void {
    deleteKeys(this.#waitingCauses, covers);
  }

  finished(reconciliation: Reconciliation, outcome: Outcome): void {
    this.#extendStreak(reconciliation, outcome);
    this.#releaseForeignCauses(reconciliation.key);
  }

  #releaseForeignCauses(key: string): void {
    const causes = this.#waitingCauses.get(key) ?? 'others';
    const writes = this.#streaks.get(key)?.writes ?? [];
    if (causes !== 'others' && !causes.every((event) => writes.some((write) => mayHaveCaused(write, event))))
      this.#waitingCauses.set(key, 'others');
  }

  #extendStreak(reconciliation: Reconciliation, { result }: Outcome): void {
    const { key } = reconciliation;
    const found = this.#runningCauses.get(key);
    const causes = Array.isArray(found) ? found : [];
    const streak = this.#streaks.get(key);
    this.#runningCauses.delete(key);
    this.#streaks.delete(key);
    const sent = reconciliation.writes.filter(({ skipped }) => !skipped);
    if (!result || sent.length === 0) return;

    // Most streaks end at their second reconcile, so values are stripped only from the writes of those that last.
    const earlier = streak?.writes.map(stripValues) ?? [];
    const writes = [...earlier, ...sent].slice(-writesKept);
    const lastAt = this.#clock.monotonic();
    const isSelfTriggered =
      causes.length > 0 && causes.every((event) => earlier.some((write) => caused(write, event)));
    const next: Streak =
      streak && isSelfTriggered
        ? { length: streak.length + 1, change: streak.change, since: streak.since, lastAt, writes }
        : { length: 0, change: undefined, since: lastAt, lastAt, writes };
    setRecent(this.#streaks, key, next, keysFollowed);

    // The warning comes at 10 reconciles, at 100, at 1,000 and so on.
    if (next.length < loopLength || !Number.isInteger(Math.log10(next.length / loopLength))) return;
    next.change = [...new Set(causes.map(describeChange))].join('; ');
    reconciliation.log.warn(
      `The reconcile of ${key} keeps triggering itself: ${next.change}. Write a value only when it has really changed`,
    );
  }
}

function describeChange(event: ObjectEvent): string {
  const subject = describeObject(event.object);
  return event.type === 'updated'
    ? `${formatFields(changedFields(event))} of ${subject}`
    : `${subject} is ${event.type}`;
}
