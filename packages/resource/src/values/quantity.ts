import type { Quantity } from '../kinds/scalars.js';

/** Which sort of suffix a quantity has, as in `1Ki`, `1k` and `1e3`. Formatting keeps it. */
type Notation = 'binary' | 'decimal' | 'exponent';

interface Amount {
  /** Kubernetes keeps nothing finer than a billionth. */
  nanos: bigint;
  notation: Notation;
}

const syntax = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]?))$/;
const binarySuffixes = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const decimalSuffixes = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const one = 10n ** 9n;
/** Anyone who can write a spec could otherwise stop the process with `1e999999999`. */
const mostDigits = 1000;

function readAmount(quantity: Quantity): Amount {
  const text = String(quantity);
  const match = text.length <= mostDigits ? syntax.exec(text) : null;
  if (!match || Math.abs(Number(match[5] ?? 0)) > mostDigits) {
    throw new TypeError(
      `${JSON.stringify(text.slice(0, 50))} is not a quantity. Give one such as 2, "500m" or "1.5Gi", with at most ${mostDigits} digits.`,
    );
  }
  const [, sign, whole = '', fraction = '', binary, exponent, decimal = ''] = match;
  const digits =
    BigInt(whole + fraction) * 1024n ** BigInt(binary ? binarySuffixes.indexOf(`${binary}i`) : 0);
  const power = decimalSuffixes.indexOf(decimal) * 3 + Number(exponent ?? 0) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  // As on the server, what is too fine is rounded away from zero.
  const size = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const notation = binary ? 'binary' : exponent ? 'exponent' : 'decimal';
  return { nanos: sign === '-' ? -size : size, notation };
}

function formatAmount({ nanos, notation }: Amount): string {
  if (nanos === 0n) return '0';
  const isBinary =
    notation === 'binary' && nanos % one === 0n && (nanos < 0n ? -nanos : nanos) >= 1024n * one;
  const [base, mostSteps] = isBinary ? [1024n, binarySuffixes.length - 1] : [1000n, Infinity];
  let [digits, steps] = [isBinary ? nanos / one : nanos, 0];
  for (; digits % base === 0n && steps < mostSteps; steps++) digits /= base;
  const suffix = (isBinary ? binarySuffixes : decimalSuffixes)[steps];
  const exponent = steps * 3 - 9;
  const needsExponent = suffix === undefined || (notation === 'exponent' && exponent !== 0);
  return needsExponent ? `${digits}e${exponent}` : `${digits}${suffix}`;
}

/**
 * Negative if `a` is less than `b`, zero if they are equal, and positive otherwise. It is exact at any size.
 *
 * @example
 * compareQuantities('1Gi', '1024Mi'); // 0
 */
export function compareQuantities(a: Quantity, b: Quantity): number {
  return Math.sign(Number(readAmount(a).nanos - readAmount(b).nanos));
}

/**
 * The nearest number of whole units, such as bytes or cores.
 *
 * @example
 * parseQuantity('1500m'); // 1.5
 */
export function parseQuantity(quantity: Quantity): number {
  return Number(`${readAmount(quantity).nanos}e-9`);
}

/**
 * The canonical form, in which the server returns the quantities of built-in kinds.
 *
 * @example
 * formatQuantity('1.5Gi'); // '1536Mi'
 */
export function formatQuantity(quantity: Quantity): string {
  return formatAmount(readAmount(quantity));
}

/**
 * The exact sum, in canonical form and in the notation of the first quantity that is not zero.
 *
 * @example
 * sumQuantities(['1Gi', '512Mi']); // '1536Mi'
 */
export function sumQuantities(quantities: readonly Quantity[]): string {
  const amounts = quantities.map(readAmount);
  const { notation = 'decimal' } = amounts.find(({ nanos }) => nanos !== 0n) ?? {};
  return formatAmount({ nanos: amounts.reduce((sum, { nanos }) => sum + nanos, 0n), notation });
}
