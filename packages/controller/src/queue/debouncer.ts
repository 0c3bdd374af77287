import type { CancelTimer, Clock } from '@keelson/timing';

/** A key whose events never pause still runs after this many periods. */
const mostPeriods = 10;

/** Holds a key back until its events have paused. */
export class Debouncer {
  readonly #period: number;
  readonly #clock: Clock;
  readonly #waiting = new Map<string, { latest: number; cancel: CancelTimer }>();

  constructor(period: number, clock: Clock) {
    this.#period = period;
    this.#clock = clock;
  }

  get keys(): string[] {
    return [...this.#waiting.keys()];
  }

  add(key: string, onQuiet: () => void): void {
    if (this.#period === 0) {
      onQuiet();
      return;
    }
    const now = this.#clock.monotonic();
    const { latest = now + this.#period * mostPeriods } = this.#waiting.get(key) ?? {};
    const elapsed = (): void => {
      this.#waiting.delete(key);
      onQuiet();
    };
    this.delete(key);
    this.#waiting.set(key, {
      latest,
      cancel: this.#clock.setTimer(elapsed, Math.min(this.#period, latest - now)),
    });
  }

  delete(key: string): void {
    this.#waiting.get(key)?.cancel();
    this.#waiting.delete(key);
  }
}
