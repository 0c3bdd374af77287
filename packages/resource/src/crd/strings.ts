import type { $ZodCheckStringFormatDef, $ZodIssueInvalidStringFormat, $ZodType } from 'zod/v4/core';
import type { JSONSchemaProps } from '../kinds/index.js';
import { enginesMayDiffer, toPattern } from './pattern.js';
import { checksOf, compact, lengthBounds, type Place } from './place.js';

interface Rule {
  pattern: RegExp;
  /** A format that the server knows and enforces. */
  format?: string | undefined;
}

/** Formats that zod checks with their pattern and nothing else. */
const patternFormats = new Set([
  ...['regex', 'starts_with', 'ends_with', 'includes', 'lowercase', 'uppercase', 'emoji'],
  ...['guid', 'uuid', 'nanoid', 'cuid', 'cuid2', 'ulid', 'xid', 'ksuid'],
  ...['datetime', 'date', 'time', 'duration', 'email', 'e164', 'ipv4', 'cidrv4', 'mac'],
]);

/** Formats that zod checks with code, and the server's counterpart. Its parsers differ on a few odd values. */
const parsedFormats = new Map<string, Rule>([
  ['url', { format: 'uri', pattern: /^[A-Za-z][A-Za-z0-9+.-]*:/ }],
  ['ipv6', { format: 'ipv6', pattern: /^[0-9A-Fa-f]*:[0-9A-Fa-f:.]+$/ }],
  ['cidrv6', { format: 'cidr', pattern: /^[0-9A-Fa-f]*:[0-9A-Fa-f:.]+\/\d+$/ }],
  ['base64', { pattern: /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/ }],
  ['base64url', { pattern: /^([\w-]{4})*([\w-]{2,3})?$/ }],
]);

type FormatCheck = $ZodCheckStringFormatDef & Partial<Record<FormatOption, unknown>>;
type FormatOption = 'fn' | 'local' | 'precision' | 'protocol' | 'hostname' | 'normalize';

function serverFormatOf({ format, local, precision }: FormatCheck): string | undefined {
  // The server's date-time demands seconds and a zone.
  if (format === 'datetime') return local || precision === -1 ? undefined : 'date-time';
  return ['date', 'email', 'ipv4', 'uuid'].includes(format) ? format : undefined;
}

function ruleOf(check: FormatCheck, place: Place): Rule {
  const { format, pattern, fn } = check;
  if (pattern && (fn !== undefined || patternFormats.has(format))) {
    return { pattern, format: fn === undefined ? serverFormatOf(check) : undefined };
  }
  if (check.protocol ?? check.hostname ?? check.normalize) {
    place.refuse('the options of a URL', 'Use z.url() with a pattern, as in z.url().regex(/^https?:/)');
  }
  const rule = fn === undefined ? parsedFormats.get(format) : undefined;
  return rule ?? place.refuse(`the string format "${format}"`, 'Use z.string().regex(…)');
}

export function convertString(schema: $ZodType, place: Place): JSONSchemaProps {
  const checks = checksOf(schema);
  const rules = checks.flatMap((check) => (check.check === 'string_format' ? ruleOf(check, place) : []));
  const others = checks.filter(({ check }) => check !== 'string_format');
  const { min, max } = lengthBounds(others, place);
  const [pattern, ...more] = rules.map((rule) => toPattern(rule.pattern, place));
  return compact({
    type: 'string',
    format: rules.find((rule) => rule.format)?.format,
    minLength: min,
    maxLength: max,
    pattern,
    allOf: more.length > 0 ? more.map((extra) => ({ pattern: extra })) : undefined,
  });
}

/** Whether the server might accept a string that zod finds not to be in its format. */
export function serverMayAccept({ format, pattern = '', input }: $ZodIssueInvalidStringFormat): boolean {
  if (input === undefined) return false;
  const rule = parsedFormats.get(format);
  if (!rule) return enginesMayDiffer(input, /\/\w*u\w*$/.test(pattern));
  // In an address, the server's parser also takes surplus leading zeros.
  return rule.pattern.test(input) && (format === 'url' || /\b0\w/.test(input));
}
