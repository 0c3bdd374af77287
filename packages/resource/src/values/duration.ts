import { inspect } from 'node:util';

const nanosIn: Record<string, bigint> = {
  ns: 1n,
  us: 1000n,
  // Go takes both the micro sign and the Greek letter.
  '\u00b5s': 1000n,
  '\u03bcs': 1000n,
  ms: 1_000_000n,
  s: 1_000_000_000n,
  m: 60_000_000_000n,
  h: 3_600_000_000_000n,
};

const term = /(?=\.?\d)(\d*)(?:\.(\d*))?([nu\u00b5\u03bcm]?s|m|h)/gy;
const longestText = 1000;
/** Go holds a duration in an int64 of nanoseconds, which is about 292 years. */
const mostNanos = 2n ** 63n - 1n;

/**
 * Reads a duration as Go and Kubernetes write it, and gives milliseconds.
 *
 * @example
 * parseDuration('1h30m'); // 5_400_000
 */
export function parseDuration(text: string): number {
  const refuse = (advice: string): never => {
    throw new TypeError(`${inspect(text, { maxStringLength: 50 })} is not a duration. ${advice}`);
  };
  const unsigned = typeof text === 'string' && text.length <= longestText ? text.replace(/^[+-]/, '') : '';
  if (unsigned === '0') return 0;
  let [nanos, length] = [0n, 0];
  for (const [all, whole = '', fraction = '', unit = ''] of unsigned.matchAll(term)) {
    nanos += (BigInt(whole + fraction) * (nanosIn[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    length += all.length;
  }
  if (length === 0 || length < unsigned.length)
    refuse('Give numbers with the units h, m, s, ms, us or ns, as in "1h30m". A day is "24h".');
  const isNegative = text.startsWith('-');
  if (nanos > mostNanos + BigInt(isNegative)) refuse('Give at most 292 years.');
  return Number(`${isNegative ? -nanos : nanos}e-6`);
}

/**
 * Writes milliseconds as Go and Kubernetes do.
 *
 * @example
 * formatDuration(5_400_000); // '1h30m0s'
 */
export function formatDuration(milliseconds: number): string {
  if (!(Math.abs(milliseconds) < Number(mostNanos) / 1e6))
    throw new RangeError(`Cannot format ${milliseconds} as a duration. Give milliseconds, up to 292 years.`);
  // The shortest decimal that stands for the number, so that no rounding error of the float shows.
  const [whole = '', fraction = ''] = Math.abs(milliseconds)
    .toLocaleString('en', { useGrouping: false, maximumFractionDigits: 6 })
    .split('.');
  const nanos = BigInt(whole + fraction.padEnd(6, '0'));
  if (nanos === 0n) return '0s';
  const sign = milliseconds < 0 ? '-' : '';
  if (nanos < 1000n) return `${sign}${nanos}ns`;
  if (nanos < 1_000_000n) return `${sign}${Number(nanos) / 1e3}\u00b5s`;
  if (nanos < 1_000_000_000n) return `${sign}${Number(nanos) / 1e6}ms`;
  const minutes = nanos / 60_000_000_000n;
  const seconds = (Number(nanos % 60_000_000_000n) / 1e9).toFixed(9).replace(/\.?0+$/, '');
  return `${sign}${minutes >= 60n ? `${minutes / 60n}h` : ''}${minutes > 0n ? `${minutes % 60n}m` : ''}${seconds}s`;
}
