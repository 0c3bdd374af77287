// JSON.parse rounds an integer beyond 2^53, and Node.js 20 has no JSON.rawJSON to write one back. Between
// reading and writing, such an integer is therefore a tagged string, which a JSON diff handles like any value.
import { randomUUID } from 'node:crypto';
import { parse } from 'lossless-json';

/** Random, so that no string in an object can be taken for a tagged integer. */
const tag = `${randomUUID()}:`;
const taggedInJson = new RegExp(`"${tag}(-?\\d+)"`, 'g');

/** 2^53 has 16 digits. Most reviews have no such run, in a number or in a string, and need no special care. */
export function hasLongDigitRun(json: string): boolean {
  return /\d{16}/.test(json);
}

/** Whether a double may round this literal. From 22 digits on, the API server holds a double too. */
export function isLargeInteger(literal: string): boolean {
  return /^-?[1-9]\d{15,20}$/.test(literal) && !Number.isSafeInteger(Number(literal));
}

export function tagInteger(literal: string): string {
  return tag + literal;
}

/** The literal of a tagged integer, or `undefined` for any other string. */
export function untagInteger(text: string): string | undefined {
  return text.startsWith(tag) ? text.slice(tag.length) : undefined;
}

/** As `JSON.parse`, but large integers are tagged strings. */
export function parseExactly(json: string): unknown {
  // The native parser is much faster, and is enough when the digits are inside strings.
  if (!/[:,[]\s*-?\d{16}/.test(json)) return JSON.parse(json);
  return parse(json, undefined, {
    parseNumber: (literal) => (isLargeInteger(literal) ? tagInteger(literal) : Number(literal)),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

/** As `JSON.stringify`, but tagged integers are written as numbers. */
export function stringifyExactly(value: object): string {
  const json = JSON.stringify(value);
  return json.includes(tag) ? json.replace(taggedInJson, '$1') : json;
}
