import { isLargeInteger, tagInteger, untagInteger } from './exact-json.js';
import { mapScalars } from './map-scalars.js';

const longDigitRuns = /\d{16,}/g;

/**
 * Gives a handler plain numbers for the integers beyond 2^53 in its input, and puts the exact digits back
 * in its output.
 *
 * A handler may copy a number anywhere, so only the value can tell which integer it was. Each integer
 * therefore gets a double of its own: the nearest, or the next free one if another integer has that.
 * Digits in strings count too, because a converter may keep fields as JSON in an annotation, and parse
 * them on the way back. The tables hold magnitudes, and a sign is carried along.
 */
export class LargeIntegers {
  readonly #subject: string;
  readonly #doubles = new Map<string, number>();
  /** The integers that a double stands for. It has several only when they all come from strings. */
  readonly #candidates = new Map<number, Set<string>>();
  readonly #inStrings = new Set<string>();
  #hasRounded = false;

  /** `input` comes from `parseExactly`. `subject` completes "Cannot …" in an error. */
  constructor(input: unknown, subject: string) {
    this.#subject = subject;
    const inNumbers = new Set<string>();
    mapScalars(input, (scalar) => {
      if (typeof scalar !== 'string') return;
      const literal = untagInteger(scalar);
      if (literal) inNumbers.add(literal.replace('-', ''));
      else for (const digits of scalar.match(longDigitRuns) ?? []) this.#noteInString(digits);
    });
    // In ascending order, so that a handler that compares two of the doubles gets the right answer.
    let previous = 0;
    for (const digits of [...inNumbers].sort((a, b) => a.length - b.length || (a < b ? -1 : 1))) {
      let double = Math.max(Number(digits), nextDouble(previous));
      while (!this.#isFree(double, digits)) double = nextDouble(double);
      this.#doubles.set(digits, double);
      this.#candidates.set(double, new Set([digits]));
      this.#hasRounded ||= BigInt(double) !== BigInt(digits);
      previous = double;
    }
  }

  /** Copies a part of the input, with numbers in place of its tagged integers. */
  toNumbers<T>(value: T): T {
    return mapScalars(value, (scalar) => {
      const literal = typeof scalar === 'string' ? untagInteger(scalar) : undefined;
      if (!literal) return scalar;
      const double = this.#doubles.get(literal.replace('-', '')) ?? NaN;
      return literal.startsWith('-') ? -double : double;
    }) as T;
  }

  /** Copies a handler's output for `stringifyExactly`. Throws if it holds a number that may be wrong. */
  restore(output: object): object {
    return mapScalars(JSON.parse(JSON.stringify(output)), (scalar, path) => {
      if (typeof scalar === 'number') return this.#restoreNumber(scalar, path);
      if (typeof scalar !== 'string') return scalar;
      return scalar.replace(longDigitRuns, (digits) => this.#restoreDigits(digits, path));
    }) as object;
  }

  #noteInString(digits: string): void {
    if (!isLargeInteger(digits)) return;
    this.#inStrings.add(digits);
    const double = Number(digits);
    this.#candidates.set(double, (this.#candidates.get(double) ?? new Set<string>()).add(digits));
  }

  #isFree(double: number, digits: string): boolean {
    const taken = this.#candidates.get(double);
    return !taken || (taken.size === 1 && taken.has(digits));
  }

  #restoreNumber(value: number, path: string): number | string {
    const magnitude = Math.abs(value);
    if (magnitude <= Number.MAX_SAFE_INTEGER) return value;
    const digits = this.#findDigits(magnitude, path);
    if (digits) return tagInteger(value < 0 ? `-${digits}` : digits);
    // Beyond int64 the server stores a double, so nobody expects the last digits to be right.
    if (!this.#hasRounded || magnitude > 2 ** 63) return value;
    throw new RangeError(
      `Cannot ${this.#subject}: ${path} is a new integer beyond 2^53, which may have been computed from a rounded one. Only copy or move such integers, or store them as strings.`,
    );
  }

  /** Corrects the digits of a double that the handler has printed into a string. */
  #restoreDigits(digits: string, path: string): string {
    const isPrinted = !this.#inStrings.has(digits) && String(Number(digits)) === digits;
    return (isPrinted ? this.#findDigits(Number(digits), path) : undefined) ?? digits;
  }

  #findDigits(double: number, path: string): string | undefined {
    const [digits, another] = this.#candidates.get(double) ?? [];
    if (another === undefined) return digits;
    throw new RangeError(
      `Cannot ${this.#subject}: ${path} was parsed from a string, and several integers beyond 2^53 in the object's strings round to it. Keep such integers in an open field, or store them as strings.`,
    );
  }
}

/** The least double above a positive one, whose bits count up as its value does. */
function nextDouble(value: number): number {
  const bits = new DataView(new ArrayBuffer(8));
  bits.setFloat64(0, value);
  bits.setBigUint64(0, bits.getBigUint64(0) + 1n);
  return bits.getFloat64(0);
}
