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

  /** How many milliseconds it is until there is a token. */
  get delay(): number {
    const delay = this.#fullAt - this.#clock.monotonic() - (this.#burst - 1) * this.#interval;
    // Sums of fractions may leave a remainder that no timer could wait out.
    return delay > 1e-6 ? delay : 0;
  }

  /** Takes a token, and returns how many milliseconds the caller has to wait before using it. */
  reserve(): number {
    const { delay } = this;
    this.#fullAt = Math.max(this.#fullAt, this.#clock.monotonic()) + this.#interval;
    return delay;
  }

  /** Takes a token only if there is one now. */
  tryTake(): boolean {
    return this.delay === 0 && this.reserve() === 0;
  }
}
