import type { Scalar } from 'yaml';

const spellings: [boolean | null, string[]][] = [
  [true, ['true', 'yes', 'y', 'on']],
  [false, ['false', 'no', 'n', 'off']],
  [null, ['null', '~', '']],
];

const words = new Map(
  spellings.flatMap(([value, names]) =>
    names
      .flatMap((name) => [name, name.toUpperCase(), name.charAt(0).toUpperCase() + name.slice(1)])
      .map((name) => [name, value] as const),
  ),
);

/**
 * What kubectl makes of a scalar, which neither of the parser's schemas gives: as in YAML 1.1, `yes` is true
 * and `010` is 8, but dates, `1:30` and `e3` stay text.
 */
export function scalarValue({ source = '', tag, type }: Scalar): string | number | boolean | null {
  if (tag === 'tag:yaml.org,2002:binary') return Buffer.from(source, 'base64').toString();
  const isTyped = tag ? /^tag:yaml\.org,2002:(bool|int|float|null)$/.test(tag) : type === 'PLAIN';
  if (!isTyped) return source;
  const word = words.get(source);
  return word === undefined ? (numberOf(source) ?? source) : word;
}

function numberOf(source: string): number | undefined {
  if (!/^[-+.\d][-+.\w]*$/.test(source)) return undefined;
  const digits = source.replaceAll('_', '').replace(/^[-+]/, '');
  if (!/^[.\d]/.test(digits)) return undefined;
  const size = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
  if (!Number.isFinite(size)) return undefined;
  return source.startsWith('-') ? 0 - size : size;
}
