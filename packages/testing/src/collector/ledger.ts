/** Forgetting a revision is safe: it only costs a round of lists. */
const mostRemembered = 50_000;

/**
 * Each write takes the next etcd revision, and its watch event carries that number. So watches that have
 * delivered every number up to the present one are up to date, and nothing has to be listed to prove it.
 */
export class Ledger {
  readonly #seen = new Set<number>();
  #through = 0;
  /** Rises with each `reset`. */
  epoch = 0;

  record(resourceVersion: string): void {
    if (this.#seen.size >= mostRemembered) this.#seen.clear();
    if (Number(resourceVersion) > this.#through) this.#seen.add(Number(resourceVersion));
    this.#advance();
  }

  covers(revision: number): boolean {
    return this.#through >= revision;
  }

  /** For what has been proven some other way, as some writes belong to no kind. */
  skipTo(revision: number): void {
    this.#through = Math.max(this.#through, revision);
    for (const seen of this.#seen) if (seen <= revision) this.#seen.delete(seen);
    this.#advance();
  }

  /** After an outage, the server may be back at an earlier revision. */
  reset(): void {
    this.#seen.clear();
    this.#through = 0;
    this.epoch++;
  }

  #advance(): void {
    while (this.#seen.delete(this.#through + 1)) this.#through++;
  }
}
