import { TokenBucket, type CancelTimer, type Clock } from '@keelson/timing';
import { deleteKeys } from '../collections.js';

/**
 * Lets keys through in order, at a fixed rate after a burst of one second's worth. A token is taken only when
 * a key is next. client-go takes it at the failure, so there keys that an event wakes early run up a debt.
 */
export class Pacer {
  readonly #clock: Clock;
  readonly #bucket: TokenBucket;
  readonly #waiting = new Map<string, () => void>();
  #cancelTimer: CancelTimer | undefined;

  constructor(perSecond: number, clock: Clock) {
    const rate = Math.min(perSecond, Number.MAX_SAFE_INTEGER);
    this.#clock = clock;
    this.#bucket = new TokenBucket({ burst: Math.max(1, rate), perSecond: rate }, clock);
  }

  has(key: string): boolean {
    return this.#waiting.has(key);
  }

  add(key: string, onTurn: () => void): void {
    this.#waiting.set(key, onTurn);
    if (!this.#cancelTimer) this.#drain();
  }

  delete(key: string): void {
    if (this.#waiting.delete(key)) this.#stopIfEmpty();
  }

  drop(isDropped: (key: string) => boolean): void {
    deleteKeys(this.#waiting, isDropped);
    this.#stopIfEmpty();
  }

  #drain(): void {
    this.#cancelTimer = undefined;
    for (const [key, onTurn] of this.#waiting) {
      if (!this.#bucket.tryTake()) {
        this.#cancelTimer = this.#clock.setTimer(() => this.#drain(), this.#bucket.delay);
        return;
      }
      this.#waiting.delete(key);
      onTurn();
    }
  }

  /** A timer that is left would keep the process alive. */
  #stopIfEmpty(): void {
    if (this.#waiting.size > 0) return;
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }
}
