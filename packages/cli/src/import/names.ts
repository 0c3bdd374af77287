/** Hands out the names of one generated file. */
export class Names {
  readonly #taken = new Set<string>();
  readonly #counts = new Map<string, number>();

  /** Returns `wanted`, with a number if it or its `Draft` form is taken. */
  claim(wanted: string): string {
    for (let count = this.#counts.get(wanted) ?? 1; ; count++) {
      const name = count === 1 ? wanted : `${wanted}${count}`;
      if (this.#taken.has(name) || this.#taken.has(`${name}Draft`)) continue;
      this.#taken.add(name).add(`${name}Draft`);
      this.#counts.set(wanted, count);
      return name;
    }
  }
}
