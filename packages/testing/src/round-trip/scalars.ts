import type { JSONSchemaProps } from '@keelson/resource/kinds';
import fc from 'fast-check';
import type { $ZodType } from 'zod/v4/core';

const times = fc
  .integer({ min: 0, max: 2 ** 32 })
  .map((seconds) => new Date(seconds * 1000).toISOString().replace('.000', ''));

const formats: Record<string, fc.Arbitrary<string> | undefined> = {
  'date-time': times,
  date: times.map((time) => time.slice(0, 10)),
  email: fc.emailAddress(),
  uri: fc.webUrl(),
  uuid: fc.uuid(),
  ipv4: fc.ipV4(),
  ipv6: fc.ipV6(),
  cidr: fc.ipV6().map((address) => `${address}/64`),
};

function matching(schema: $ZodType): fc.Arbitrary<string>[] {
  const { def } = schema._zod;
  const sources: object[] = [def, ...(def.checks ?? []).map((check) => check._zod.def)];
  if (def.type === 'template_literal') sources.push(schema._zod);
  return sources.flatMap((source) => {
    if (!('pattern' in source) || !(source.pattern instanceof RegExp)) return [];
    try {
      return fc.stringMatching(new RegExp(source.pattern.source, source.pattern.unicode ? 'u' : ''));
    } catch {
      // fast-check lacks some syntax. Plain strings may still fit.
      return [];
    }
  });
}

/** Strings that are likely to fit. The caller drops those that do not. */
export function stringsOf(
  schema: $ZodType,
  { format = '', minLength = 0, maxLength }: JSONSchemaProps,
): fc.Arbitrary<string> {
  const patterns = matching(schema);
  const plain = fc.string({ minLength, maxLength });
  return formats[format] ?? (patterns.length > 0 ? fc.oneof(...patterns) : plain);
}

/** Numbers that are likely to fit. The caller drops those that do not. */
export function numbersOf({ type, minimum, maximum, multipleOf = 1 }: JSONSchemaProps): fc.Arbitrary<number> {
  // JSON has no negative zero.
  const plain = (value: number): number => value + 0;
  if (type !== 'integer') {
    return fc.double({ min: minimum, max: maximum, noNaN: true, noDefaultInfinity: true }).map(plain);
  }
  const min = Math.ceil((minimum ?? Number.MIN_SAFE_INTEGER) / multipleOf);
  const max = Math.floor((maximum ?? Number.MAX_SAFE_INTEGER) / multipleOf);
  return fc.bigInt(BigInt(min), BigInt(max)).map((factor) => Number(factor) * multipleOf);
}
