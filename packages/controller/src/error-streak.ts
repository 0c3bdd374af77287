import type { Logger } from '@keelson/client';
import type { Clock } from '@keelson/timing';

const reminderInterval = 5 * 60_000;

/** The failures in a row of one piece of work. It keeps an error that repeats from flooding the log. */
export class ErrorStreak {
  /** By `clock.monotonic()`. */
  readonly since: number;
  failures = 0;
  /** Only the text is kept, as an error's stack keeps alive all that the failed work had in hand. */
  message = '';
  readonly #clock: Clock;
  #repeats = 0;
  #loggedAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.since = clock.monotonic();
  }

  /** Counts a failure, and returns how many in a row have had this very message. */
  count({ message }: Error): number {
    this.failures++;
    this.#repeats = message === this.message ? this.#repeats + 1 : 1;
    this.message = message;
    return this.#repeats;
  }

  /** Logs a new error in full. A repeat has a `count` and no stack, and is logged as that count doubles, or every five minutes. */
  log(log: Logger, error: Error, text: string, fields: object = {}): void {
    const count = this.count(error);
    const now = this.#clock.monotonic();
    const isDue = Number.isInteger(Math.log2(count)) || now - this.#loggedAt >= reminderInterval;
    if (isDue) this.#loggedAt = now;
    if (count === 1) log.error({ err: error, ...fields }, text);
    else log[isDue ? 'error' : 'debug']({ err: withoutStack(error), count, ...fields }, text);
  }
}

/** The prototype is kept, as the logger names the error's type after it. */
function withoutStack(error: Error): Error {
  const message = { value: error.message };
  return Object.create(Object.getPrototypeOf(error) as object, { message, stack: { value: '' } }) as Error;
}
