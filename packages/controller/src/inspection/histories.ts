import { setRecent } from '@keelson/resource';
import { stripValues, type SentWrite } from '../writes/own-writes.js';
import type { ReconcileReport } from './reports.js';

const objectsKept = 1000;
const reconcilesKept = 20;
/** A write is kept until its event has surely arrived. The last few are kept for longer, in case a watch is broken. */
const writesKept = { for: 30_000, atLeast: 8, atMost: 1000 };

interface History {
  /** Newest first. */
  reconciles: ReconcileReport[];
  /** The last writes that were sent, by which their events are recognised. */
  writes: (SentWrite & { at: number })[];
}

interface Failure {
  since: string;
  failures: number;
  message: string;
  nextAt: string | undefined;
}

/** The finished reconciles of the objects seen last. Failing objects have a separate limit, so a resync cannot push them out. */
export class Histories {
  /** Every failing object, in the order in which they began to fail. */
  readonly failing = new Map<string, Failure>();
  readonly #ofFailing = new Map<string, History>();
  readonly #ofOthers = new Map<string, History>();

  get(key: string): History | undefined {
    return this.#ofFailing.get(key) ?? this.#ofOthers.get(key);
  }

  *entries(): Generator<[string, History]> {
    yield* this.#ofOthers;
    yield* this.#ofFailing;
  }

  add(key: string, reconcile: ReconcileReport, sent: readonly SentWrite[], isFailing: boolean): void {
    const { error, startedAt, nextAt } = reconcile;
    const { since = startedAt, failures = 0 } = this.failing.get(key) ?? {};
    if (isFailing && error)
      this.failing.set(key, { since, failures: failures + 1, message: error.message, nextAt });
    else this.failing.delete(key);

    const { reconciles = [], writes = [] } = this.get(key) ?? {};
    const now = Date.now();
    const all = [...writes, ...sent.map((write) => ({ ...stripValues(write), at: now }))];
    this.#keep(key, {
      reconciles: [reconcile, ...reconciles].slice(0, reconcilesKept),
      writes: all
        .filter(
          ({ at }, position) => now - at < writesKept.for || position >= all.length - writesKept.atLeast,
        )
        .slice(-writesKept.atMost),
    });
  }

  /** For an object that has passed to another replica, where it may well recover. */
  clearFailure(key: string): void {
    const history = this.get(key);
    if (this.failing.delete(key) && history) this.#keep(key, history);
  }

  #keep(key: string, history: History): void {
    const histories = this.failing.has(key) ? this.#ofFailing : this.#ofOthers;
    this.#ofFailing.delete(key);
    this.#ofOthers.delete(key);
    setRecent(histories, key, history, objectsKept);
  }
}
