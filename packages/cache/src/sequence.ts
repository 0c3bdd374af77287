/** Orders what happens in this process, where resource versions cannot: a deletion is answered without one. */
export class Sequence {
  #now = 0;

  tick(): number {
    return ++this.#now;
  }
}
