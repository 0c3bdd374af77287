import type { ScalarTag, Tags } from 'yaml';

const prefix = 'tag:yaml.org,2002:';
const sameInKubectl = ['map', 'seq', 'str', 'null', 'bool', 'merge'].map((name) => prefix + name);

const numberTags = ['int', 'float'].map((name): ScalarTag => ({
  tag: prefix + name,
  default: true,
  test: /^(?:[-+]_*)?[.\d][-+.\w]*$/,
  resolve: parseNumber,
}));

const binaryTag: ScalarTag = {
  tag: `${prefix}binary`,
  resolve: (source) => Buffer.from(source, 'base64').toString(),
};

/**
 * Narrows the library's YAML 1.1 tags to kubectl's. For both, `yes` is true and `010` is 8.
 * For kubectl, `0o10` is 8 too, and dates, `1:30`, `e3` and `.` stay text.
 */
export function selectKubectlTags(tags: Tags): Tags {
  const kept = tags.filter((tag) => typeof tag !== 'string' && sameInKubectl.includes(tag.tag));
  return [...kept, ...numberTags, binaryTag];
}

/** Returns the text itself when it only starts like a number, as `1.2.3` does. */
function parseNumber(source: string): number | string {
  const digits = source.replaceAll('_', '').replace(/^[-+]/, '');
  const magnitude = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
  if (!Number.isFinite(magnitude)) return source;
  // Subtracting from 0 gives 0 for `-0`, where negating would give -0.
  return source.startsWith('-') ? 0 - magnitude : magnitude;
}
