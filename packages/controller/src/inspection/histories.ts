import type { WriteRecord } from '../pass/pass-backend.js';
import type { ReconcileReport } from './reports.js';

const objectsKept = 1000;
const reconcilesKept = 20;
const writesKept = 8;

export interface History {
  /** Newest first. */
  reconciles: ReconcileReport[];
  /** The last that were sent, by which an event is known to be their echo. */
  writes: WriteRecord[];
  failing?: { since: string; failures: number } | undefined;
}

/** The finished reconciles of the objects seen last. Failing ones have room of their own, so a resync cannot push them out. */
export class Histories {
  readonly failing = new Map<string, History>();
  readonly #others = new Map<string, History>();

  get(key: string): History | undefined {
    return this.failing.get(key) ?? this.#others.get(key);
  }

  *entries(): Generator<[string, History]> {
    yield* this.#others;
    yield* this.failing;
  }

  add(key: string, reconcile: ReconcileReport, writes: readonly WriteRecord[]): void {
    const { reconciles = [], writes: earlier = [], failing } = this.get(key) ?? {};
    this.#keep(key, {
      reconciles: [reconcile, ...reconciles].slice(0, reconcilesKept),
      writes: [...earlier, ...writes.filter(({ skipped }) => !skipped)].slice(-writesKept),
      failing: reconcile.error && {
        since: failing?.since ?? reconcile.startedAt,
        failures: (failing?.failures ?? 0) + 1,
      },
    });
  }

  /** For an object that has passed to another replica, where it may well recover. */
  disown(key: string): void {
    const history = this.failing.get(key);
    if (history) this.#keep(key, { ...history, failing: undefined });
  }

  #keep(key: string, history: History): void {
    const shelf = history.failing ? this.failing : this.#others;
    this.failing.delete(key);
    this.#others.delete(key);
    shelf.set(key, history);
    if (shelf.size > objectsKept) shelf.delete(shelf.keys().next().value ?? key);
  }
}
