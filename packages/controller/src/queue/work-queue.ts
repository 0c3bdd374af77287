import { longestTimer } from '@keelson/timing';
import { Fifo } from './fifo.js';

/** `backlog` is for objects that did not change: those found at start-up, and resyncs. */
export type Priority = 'fresh' | 'backlog';

export interface Work {
  readonly key: string;
  readonly priority: Priority;
  /** When it was queued, by `performance.now()`. */
  readonly since: number;
}

/** While both wait, every fifth turn goes to the backlog, so that it cannot starve. */
const freshTurns = 4;
const firstRetry = 5;
const longestRetry = 1_000_000;

/** Holds each key once, and never hands out a key that is still being worked on. */
export class WorkQueue {
  readonly depth: Record<Priority, number> = { fresh: 0, backlog: 0 };
  readonly #onQueued: (isNew: boolean) => void;
  readonly #onDue: (key: string, isRetry: boolean) => void;
  readonly #waiting = new Map<string, Work>();
  readonly #running = new Set<string>();
  /** An entry that is no longer the one in `#waiting` is skipped. */
  readonly #lanes: Record<Priority, Fifo<Work>> = { fresh: new Fifo(), backlog: new Fifo() };
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #freshStreak = 0;

  /** `onQueued` is called when there may be something to take, and `onDue` when a key's delay is over. */
  constructor(
    onQueued: (isNew: boolean) => void,
    onDue: (key: string, isRetry: boolean) => void = () => undefined,
  ) {
    this.#onDue = onDue;
    this.#onQueued = onQueued;
  }

  /** The one that has waited longest first. */
  get waiting(): ReadonlyMap<string, Work> {
    return this.#waiting;
  }

  /** The keys that wait out a failure. */
  get backingOff(): string[] {
    return [...this.#failures.keys()].filter((key) => this.#timers.has(key));
  }

  add(key: string, priority: Priority): void {
    const queued = this.#waiting.get(key);
    if (queued && (queued.priority === 'fresh' || priority === 'backlog')) return;
    if (queued) this.depth.backlog--;
    const work = { key, priority, since: queued?.since ?? performance.now() };
    this.depth[priority]++;
    this.#waiting.set(key, work);
    if (!this.#running.has(key)) this.#lanes[priority].push(work);
    this.#onQueued(!queued);
  }

  /** Replaces the key's earlier delay. Any run of the key cancels it, as that run asks for its own. */
  addAfter(key: string, priority: Priority, delay: number): void {
    this.#cancelTimer(key);
    const elapsed = (): void => {
      this.#timers.delete(key);
      if (delay > longestTimer) {
        this.addAfter(key, priority, delay - longestTimer);
        return;
      }
      this.#onDue(key, this.#failures.has(key));
      this.add(key, priority);
    };
    this.#timers.set(key, setTimeout(elapsed, Math.min(delay, longestTimer)));
  }

  /** Adds the key after a delay that doubles until `forget`, and returns that delay. */
  retry(key: string, priority: Priority): number {
    const failures = this.#failures.get(key) ?? 0;
    const delay = Math.min(longestRetry, firstRetry * 2 ** failures);
    this.#failures.set(key, failures + 1);
    this.addAfter(key, priority, delay);
    return delay;
  }

  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** The next work, whose key is held until `done`. */
  take(): Work | undefined {
    const [first, second] =
      this.#freshStreak < freshTurns ? (['fresh', 'backlog'] as const) : (['backlog', 'fresh'] as const);
    const work = this.#next(first) ?? this.#next(second);
    if (!work) return undefined;
    this.#freshStreak = work.priority === 'fresh' && this.depth.backlog > 0 ? this.#freshStreak + 1 : 0;
    this.depth[work.priority]--;
    this.#waiting.delete(work.key);
    this.#running.add(work.key);
    this.#cancelTimer(work.key);
    return work;
  }

  done(key: string): void {
    this.#running.delete(key);
    const again = this.#waiting.get(key);
    if (!again) return;
    this.#lanes[again.priority].push(again);
    this.#onQueued(false);
  }

  /** Drops what waits, with its timers and failures. Running keys stay held. */
  drop(isDropped: (key: string) => boolean): void {
    for (const [key, { priority }] of this.#waiting) {
      if (isDropped(key) && this.#waiting.delete(key)) this.depth[priority]--;
    }
    for (const key of this.#timers.keys()) if (isDropped(key)) this.#cancelTimer(key);
    for (const key of this.#failures.keys()) if (isDropped(key)) this.#failures.delete(key);
  }

  #next(priority: Priority): Work | undefined {
    const lane = this.#lanes[priority];
    for (let work = lane.shift(); work; work = lane.shift())
      if (this.#waiting.get(work.key) === work) return work;
    return undefined;
  }

  #cancelTimer(key: string): void {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
  }
}
