import { setImmediate } from 'node:timers/promises';
import type { CancelTimer, Clock } from '@keelson/timing';

/** Lets promises, and callbacks that wait for the next turn of the event loop, run. */
export async function flush(): Promise<void> {
  for (let turn = 0; turn < 4; turn++) await setImmediate();
}

/** A clock that moves only when a test says so. */
export class FakeClock implements Clock {
  #time = 0;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  get timerCount(): number {
    return this.#timers.size;
  }

  now(): number {
    return Date.UTC(2030, 0, 1) + this.#time;
  }

  monotonic(): number {
    return this.#time;
  }

  setTimer(callback: () => void, delay: number): CancelTimer {
    const timer = { at: this.#time + Math.max(0, delay), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires the timers that fall due, in order, and lets the work of each run before the next. */
  async advance(milliseconds: number): Promise<void> {
    const end = this.#time + milliseconds;
    do await flush();
    while (this.#fireNext(end));
    this.#time = end;
  }

  /** As `advance`, for code that awaits nothing. */
  tick(milliseconds: number): void {
    const end = this.#time + milliseconds;
    while (this.#fireNext(end));
    this.#time = end;
  }

  /** Moves on without firing any timer, as when the process is frozen. */
  skip(milliseconds: number): void {
    this.#time += milliseconds;
  }

  #fireNext(end: number): boolean {
    const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
    if (!next) return false;
    this.#timers.delete(next);
    this.#time = Math.max(this.#time, next.at);
    next.callback();
    return true;
  }
}
