import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { toError } from '@keelson/timing';
import { formatSize, limits } from './limits.js';
import { errorAt } from './place.js';

export function unreadable(path: string, cause: unknown): Error {
  const message = `Cannot read CRDs from ${resolve(path)}: ${toError(cause).message}. Check the path.`;
  return new Error(message, { cause });
}

/** Reads UTF-8 or UTF-16, and returns text with no byte-order marks and with `\n` between lines. */
export async function readText(file: string): Promise<string> {
  // A stream, since a pipe has no size to check beforehand. `end` lets one byte too many through.
  const bytes = await buffer(createReadStream(file, { end: limits.bytes })).catch((cause: unknown) => {
    throw unreadable(file, cause);
  });
  if (bytes.length > limits.bytes) {
    throw new Error(`${file} is larger than the limit of ${formatSize(limits.bytes)}. Split it.`);
  }
  const encoding = encodingOf(bytes);
  // Files that were joined end to end keep a mark each.
  const text = new TextDecoder(encoding)
    .decode(bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/^\uFEFF+/gm, '');
  const isIntact = encoding === 'utf-8' ? isUtf8(bytes) : bytes.length % 2 === 0;
  const damage = text.indexOf(isIntact ? '\0' : '\uFFFD');
  if (damage >= 0) {
    const line = text.slice(0, damage).split('\n').length;
    throw errorAt({ file, line }, 'this is not UTF-8 or UTF-16 text. Save the file as UTF-8.');
  }
  return text;
}

/** Without a mark, UTF-16 shows in the zero half of its first character. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
