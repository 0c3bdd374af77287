import type { Logger } from '@keelson/client';
import { abortable, toError, withDeadline } from '@keelson/timing';

/** Passes by returning, and fails by throwing or by taking 3 s, at which `signal` aborts. */
export type HealthCheck = (context: { signal: AbortSignal }) => Promise<void> | void;

interface Entry {
  check: HealthCheck;
  showsReason: boolean;
  isFailing: boolean;
}

/** The named checks of one probe. */
export class Checks {
  readonly #entries = new Map<string, Entry>();
  readonly #log: Logger;
  readonly #timeout: number;

  constructor(log: Logger, timeout = 3000) {
    this.#log = log;
    this.#timeout = timeout;
  }

  get names(): string[] {
    return [...this.#entries.keys()];
  }

  /** Anyone can read a probe, so `showsReason` is only for reasons that Keelson wrote. Others are logged. */
  add(name: string, check: HealthCheck, { showsReason = false } = {}): void {
    if (!/^\w[\w.-]*$/.test(name))
      throw new TypeError(
        `A check is named ${JSON.stringify(name)}. Use letters, digits and "_", and after the first also "-" and ".".`,
      );
    if (typeof check !== 'function')
      throw new TypeError(`The check "${name}" is not a function. Give one that throws to fail.`);
    if (this.#entries.has(name))
      throw new Error(`There is a check named "${name}" already. Choose another name.`);
    this.#entries.set(name, { check, showsReason, isFailing: false });
  }

  /** Resolves to a reason that is safe to serve, or to `undefined` if the check passes. */
  async failureOf(name: string): Promise<string | undefined> {
    const entry = this.#entries.get(name);
    if (!entry) return 'there is no such check';
    const err = await this.#run(entry.check);
    if (entry.showsReason) return err?.message;
    if (err && !entry.isFailing) this.#log.warn({ check: name, err }, 'A check fails');
    if (!err && entry.isFailing) this.#log.info({ check: name }, 'A check passes again');
    entry.isFailing = err !== undefined;
    return err && 'reason withheld';
  }

  #run(check: HealthCheck): Promise<Error | undefined> {
    const explain = (): Error => new Error(`It did not finish within ${this.#timeout} ms.`);
    const run = async (signal: AbortSignal): Promise<void> =>
      abortable(Promise.resolve(check({ signal })), signal);
    return withDeadline(this.#timeout, explain, run).then(() => undefined, toError);
  }
}
