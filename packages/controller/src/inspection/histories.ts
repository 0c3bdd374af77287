import { stripValues, type SentWrite } from '../echoes.js';
import type { ReconcileReport } from './reports.js';

const objectsKept = 1000;
const reconcilesKept = 20;
const writesKept = 8;

interface History {
  /** Newest first. */
  reconciles: ReconcileReport[];
  /** The last that were sent, by which an event is known to be their echo. */
  writes: SentWrite[];
}

interface Failure {
  since: string;
  failures: number;
  message: string;
  nextAt: string | undefined;
}

/** The finished reconciles of the objects seen last. Failing ones have room of their own, so a resync cannot push them out. */
export class Histories {
  /** Every object that is failing, the one that began first first. */
  readonly failing = new Map<string, Failure>();
  readonly #troubled = new Map<string, History>();
  readonly #others = new Map<string, History>();

  get(key: string): History | undefined {
    return this.#troubled.get(key) ?? this.#others.get(key);
  }

  *entries(): Generator<[string, History]> {
    yield* this.#others;
    yield* this.#troubled;
  }

  add(key: string, reconcile: ReconcileReport, sent: readonly SentWrite[], isFailing: boolean): void {
    const { error, startedAt, nextAt } = reconcile;
    const { since = startedAt, failures = 0 } = this.failing.get(key) ?? {};
    if (isFailing && error)
      this.failing.set(key, { since, failures: failures + 1, message: error.message, nextAt });
    else this.failing.delete(key);

    const { reconciles = [], writes = [] } = this.get(key) ?? {};
    this.#keep(key, {
      reconciles: [reconcile, ...reconciles].slice(0, reconcilesKept),
      writes: [...writes, ...sent].slice(-writesKept).map(stripValues),
    });
  }

  /** For an object that has passed to another replica, where it may well recover. */
  disown(key: string): void {
    const history = this.get(key);
    if (this.failing.delete(key) && history) this.#keep(key, history);
  }

  #keep(key: string, history: History): void {
    const shelf = this.failing.has(key) ? this.#troubled : this.#others;
    this.#troubled.delete(key);
    this.#others.delete(key);
    shelf.set(key, history);
    if (shelf.size > objectsKept) shelf.delete(shelf.keys().next().value ?? key);
  }
}
