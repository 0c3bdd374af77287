/** The queue that client-node leaves to its users: first in, first out, one reconcile per key, with backoff. */
export class SimpleQueue {
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #again = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #work: (key: string) => Promise<void>;
  #workers = 0;

  constructor(work: (key: string) => Promise<void>) {
    this.#work = work;
  }

  start(workers: number): void {
    this.#workers = workers;
    this.#dispatch();
  }

  add(key: string): void {
    (this.#running.has(key) ? this.#again : this.#waiting).add(key);
    this.#dispatch();
  }

  #dispatch(): void {
    if (this.#running.size >= this.#workers) return;
    for (const key of this.#waiting) {
      this.#waiting.delete(key);
      this.#running.add(key);
      void this.#run(key);
      if (this.#running.size >= this.#workers) return;
    }
  }

  async #run(key: string): Promise<void> {
    try {
      await this.#work(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      console.error(JSON.stringify({ key, error: String(error) }));
      setTimeout(() => this.add(key), 5 * 2 ** Math.min(failures, 16));
    }
    this.#running.delete(key);
    if (this.#again.delete(key)) this.#waiting.add(key);
    this.#dispatch();
  }
}
