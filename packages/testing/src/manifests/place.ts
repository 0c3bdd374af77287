/** A line of a file, counted from 1. */
export interface Place {
  file: string;
  line: number;
}

/** Where the maps and lists of a file, and their fields, were written. */
export class Places {
  readonly #lines = new WeakMap<object, { line: number; fields?: Map<string, number> | undefined }>();
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  set(value: object, line: number, fields?: Map<string, number>): void {
    this.#lines.set(value, { line, fields });
  }

  /** An absent field is placed at the map that lacks it. */
  of(value: object, field = ''): Place {
    const known = this.#lines.get(value);
    return { file: this.#file, line: known?.fields?.get(field) ?? known?.line ?? 1 };
  }
}

export const formatPlace = ({ file, line }: Place): string => `${file}:${line}`;

export function errorAt(place: Place, problem: string): Error {
  return new Error(`${formatPlace(place)}: ${problem}`);
}
