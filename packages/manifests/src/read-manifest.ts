import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { toError } from '@keelson/timing';
import { Lexer } from 'yaml';
import { decodeText } from './decode-text.js';
import { formatSize, limits, tooDeep } from './limits.js';
import { errorAt } from './place.js';

export function readError(path: string, cause: unknown): Error {
  const message = `Cannot read ${resolve(path)}: ${toError(cause).message}. Check the path.`;
  return new Error(message, { cause });
}

/** Reads a file that is within the size limits, and returns its text with `\n` between lines. */
export async function readManifest(file: string): Promise<string> {
  // A stream, since a pipe has no size to check beforehand. `end` lets one byte too many through.
  const bytes = await buffer(createReadStream(file, { end: limits.bytes })).catch((cause: unknown) => {
    throw readError(file, cause);
  });
  if (bytes.length > limits.bytes) {
    throw new Error(`${file} is larger than the limit of ${formatSize(limits.bytes)}. Split it.`);
  }
  // kubectl decodes each document alone, so in files that were joined each may start with a byte-order mark.
  const text = decodeStrictly(file, bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/^\uFEFF+/gm, '');
  assertCheapToParse(file, text);
  return text;
}

function decodeStrictly(file: string, bytes: Buffer): string {
  try {
    const text = decodeText(bytes, { fatal: true });
    // YAML allows no zero bytes. UTF-16 that lacks its byte-order mark is full of them.
    if (!text.includes('\0')) return text;
  } catch {
    // The decoder does not say where it failed, so the line is looked up below.
  }
  const [intact = ''] = decodeText(bytes).split(/[\0\uFFFD]/, 1);
  throw errorAt(
    { file, line: intact.split('\n').length },
    'this is not UTF-8, or UTF-16 with a byte-order mark. Save the file as UTF-8.',
  );
}

/**
 * The library has no option to limit tokens or nesting, and a few megabytes of `[1,1,…` or `[[[…` cost its parser
 * gigabytes and tens of seconds. Counting the tokens and open brackets first is far cheaper.
 */
function assertCheapToParse(file: string, text: string): void {
  let [tokens, openBrackets, line] = [0, 0, 1];
  for (const token of new Lexer().lex(text)) {
    if (token.includes('\n')) line += token.split('\n').length - 1;
    else if (token === '[' || token === '{') openBrackets++;
    else if (token === ']' || token === '}') openBrackets--;
    if (openBrackets > limits.depth) throw errorAt({ file, line }, tooDeep);
    if (++tokens > limits.tokens)
      throw new Error(`${file} has more than the limit of ${limits.tokens} YAML tokens. Split it.`);
  }
}
