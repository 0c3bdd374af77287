import { systemClock, type CancelTimer, type Clock } from '@keelson/timing';

interface Timer {
  /** By `monotonic()`. */
  at: number;
  callback: () => void;
  cancelReal: CancelTimer | undefined;
}

/** More than this many is a timer that keeps renewing itself, over far more time than the test meant. */
const mostTimers = 10_000;

/** Runs with real time, so that backoff works in a test that never touches it, and can be moved ahead of that. */
export class MovableClock implements Clock {
  readonly #timers = new Set<Timer>();
  #monotonicOffset = 0;
  #wallOffset = 0;
  /** Set during an advance, in which real time does not count. */
  #frozen: { monotonic: number; wall: number } | undefined;

  now(): number {
    return Math.floor(this.#frozen?.wall ?? systemClock.now() + this.#wallOffset);
  }

  monotonic(): number {
    return this.#frozen?.monotonic ?? systemClock.monotonic() + this.#monotonicOffset;
  }

  setTimer(callback: () => void, delay: number): CancelTimer {
    const timer = { at: this.monotonic() + Math.max(0, delay), callback, cancelReal: undefined };
    this.#timers.add(timer);
    if (!this.#frozen) this.#arm(timer);
    return () => this.#remove(timer);
  }

  /** Without a time, it goes back to the real one. Timers count elapsed time, and so are not affected. */
  set(time = systemClock.now()): void {
    this.#wallOffset = time - systemClock.now();
  }

  /** Fires each timer that falls due at its own time, and calls `settle` before the first and after each. */
  async advance(milliseconds: number, settle: () => Promise<void>): Promise<void> {
    if (this.#frozen) throw new Error('The clock is being advanced already. Await that first.');
    // Whole milliseconds, so that the sums of delays are exact.
    const frozen = (this.#frozen = { monotonic: Math.ceil(this.monotonic()), wall: this.now() });
    const end = frozen.monotonic + milliseconds;
    const moveTo = (monotonic: number): void => {
      const step = Math.max(0, monotonic - frozen.monotonic);
      frozen.monotonic += step;
      frozen.wall += step;
    };
    for (const timer of this.#timers) timer.cancelReal?.();
    try {
      for (let fired = 0; ; fired++) {
        await settle();
        const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        if (fired === mostTimers)
          throw new Error(`Over ${mostTimers} timers fall due in ${milliseconds} ms. Advance by less.`);
        moveTo(Math.ceil(next.at));
        this.#fire(next);
      }
      moveTo(end);
    } finally {
      this.#monotonicOffset = frozen.monotonic - systemClock.monotonic();
      this.set(frozen.wall);
      this.#frozen = undefined;
      for (const timer of this.#timers) this.#arm(timer);
    }
  }

  #arm(timer: Timer): void {
    timer.cancelReal = systemClock.setTimer(() => this.#fire(timer), timer.at - this.monotonic());
  }

  #fire(timer: Timer): void {
    this.#remove(timer);
    timer.callback();
  }

  #remove(timer: Timer): void {
    timer.cancelReal?.();
    this.#timers.delete(timer);
  }
}
