// The server matches patterns with Go's RE2, which lacks some JavaScript syntax and spells some differently.
import { celAdvice, type Place } from './place.js';

const escape = /\\u[dD][89abAB]\w\w\\u\w{4}|\\[upP]\{[^}]*\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\./;
const characterClass = /\[(?:\\.|[^\]\\])*\]/;
const groupOpening = /\(\?(?:<?[=!]|<[^>]+>)/;
const repetition = /\{\d+(?:,\d*)?\}/;
const outsideClass = new RegExp(
  [escape, characterClass, groupOpening, repetition].map(({ source }) => source).join('|'),
  'gs',
);
const insideClass = new RegExp(`${escape.source}|\\[`, 'gs');

const maxRepetitions = 1000;

function translateEscape(token: string, regex: RegExp, place: Place): string {
  if (/^\\([dDsSwWbBfnrtv]|x..|[^A-Za-z0-9\x80-\uffff])$/.test(token)) return token;
  if (/^\\u[^{]/.test(token)) {
    const codePoint = (JSON.parse(`"${token}"`) as string).codePointAt(0) ?? 0;
    return `\\x{${codePoint.toString(16)}}`;
  }
  if (regex.unicode) {
    if (token.startsWith('\\u{')) return `\\x${token.slice(2)}`;
    const property = /^(\\[pP])\{(?:([A-Z][a-z]?)|(?:Script|sc)=(\w+))\}$/;
    if (property.test(token)) return token.replace(property, '$1{$2$3}');
  }
  if (/^\\[1-9k]/.test(token)) place.refuse(`the back-reference in ${String(regex)}`, `Use ${celAdvice}`);
  place.refuse(`${token} in ${String(regex)}`, 'List the characters in a class such as [a-z]');
}

function translateClass(token: string, regex: RegExp, place: Place): string {
  if (token === '[^]') return '[\\s\\S]';
  if (token === '[]') return '[^\\s\\S]';
  const members = token.slice(1, -1).replace(insideClass, (member) => {
    if (member === '[') return '\\[';
    return member === '\\b' ? '\\x08' : translateEscape(member, regex, place);
  });
  return `[${members}]`;
}

/** Rewrites a regular expression for the server, or refuses it. */
export function toPattern(regex: RegExp, place: Place): string {
  if (/[vy]/.test(regex.flags)) place.refuse(`the flags of ${String(regex)}`, 'Use only i, m, s and u');
  const source = regex.source.replace(outsideClass, (token) => {
    if (token.startsWith('\\')) return translateEscape(token, regex, place);
    if (token.startsWith('[')) return translateClass(token, regex, place);
    if (token.startsWith('{')) {
      if (token.match(/\d+/g)?.every((count) => Number(count) <= maxRepetitions)) return token;
      place.refuse(
        `over ${maxRepetitions} repetitions in ${String(regex)}`,
        'Use min() and max() for lengths',
      );
    }
    if (token.endsWith('>')) return '(?:';
    place.refuse(
      `the lookahead or lookbehind in ${String(regex)}`,
      `Use z.string() with several plain regex() checks and max(), or ${celAdvice}`,
    );
  });
  const flags = regex.flags.replace(/[^ims]/g, '');
  return flags ? `(?${flags})${source}` : source;
}

/** Whether the engines could differ on `text`: they do on rare spaces, case folding and surrogate pairs. */
export function enginesMayDiffer(text: string, hasUnicodeFlag: boolean): boolean {
  return /[^\S \t\n\f]|[\u017f\u212a]/.test(text) || (!hasUnicodeFlag && /[\ud800-\udfff]/.test(text));
}
