/** Numbers what happens in this process. It orders news that has no resourceVersion, such as the response to a delete. */
export class Sequence {
  #last = 0;

  tick(): number {
    return ++this.#last;
  }
}
