const encodingsByMark: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/**
 * Turns the bytes of a user's file into text, as kubectl does: UTF-16 if a byte-order mark says so, else UTF-8.
 * The mark is dropped. Invalid bytes become U+FFFD, or throw if `fatal` is set.
 */
export function decodeText(bytes: Buffer, { fatal = false } = {}): string {
  return new TextDecoder(encodingsByMark[bytes.toString('hex', 0, 2)] ?? 'utf-8', { fatal }).decode(bytes);
}
