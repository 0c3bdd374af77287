import type { Clock } from './clock.js';

/** Allows `burst` events at once, and then `perSecond` of them. */
export class TokenBucket {
  readonly #clock: Clock;
  readonly #interval: number;
  readonly #burst: number;
  /** When the bucket will be full again, by `clock.monotonic()`. */
  #fullAt = -Infinity;

  constructor({ burst, perSecond }: { burst: number; perSecond: number }, clock: Clock) {
    this.#clock = clock;
    this.#interval = 1000 / perSecond;
    this.#burst = burst;
  }

  /** Takes a token, and returns how many milliseconds the caller has to wait before using it. */
  reserve(): number {
    const now = this.#clock.monotonic();
    this.#fullAt = Math.max(this.#fullAt, now) + this.#interval;
    return Math.max(0, this.#fullAt - now - this.#burst * this.#interval);
  }
}
