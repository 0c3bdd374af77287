const mebibyte = 1024 * 1024;

/** For one file. The API server takes no CRD over 3 MiB, so these leave room for a bundle of large ones. */
export const limits = {
  bytes: 16 * mebibyte,
  /** The parser's time and memory go by tokens, which dense data has far more of than a CRD of its size. */
  tokens: 3_000_000,
  depth: 200,
  aliasBytes: 16 * mebibyte,
} as const;

export const formatSize = (bytes: number): string => `${bytes / mebibyte} MiB`;

export const tooDeep = `the nesting is deeper than the limit of ${limits.depth} levels. Flatten it.`;
