/** A queue whose `shift` stays cheap at any length, which an array's does not. */
export class Fifo<T> {
  #incoming: T[] = [];
  /** Reversed, so that the oldest is popped. */
  #outgoing: T[] = [];

  get isEmpty(): boolean {
    return this.#incoming.length === 0 && this.#outgoing.length === 0;
  }

  push(item: T): void {
    this.#incoming.push(item);
  }

  shift(): T | undefined {
    if (this.#outgoing.length === 0)
      [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    return this.#outgoing.pop();
  }
}
