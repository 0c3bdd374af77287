import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Logger } from '@keelson/client';
import { toError } from '@keelson/timing';
import { assertKeyPair, type KeyPair } from './key-pair.js';

/** A certificate and its key on disk, which are read again when they change. */
export interface CertificateFiles {
  directory: string;
  /** Default: `'tls.crt'`. */
  cert?: string | undefined;
  /** Default: `'tls.key'`. */
  key?: string | undefined;
}

export interface FollowedCertificate {
  /** The last usable pair. */
  readonly current: KeyPair;
  stop(): void;
}

interface FollowOptions {
  log: Logger;
  /** Called with each usable pair after the first. */
  onChange: (pair: KeyPair) => void;
  /** The pause between reads, in milliseconds. Default: 1 s. */
  interval?: number;
}

/**
 * Rejects if the files are unusable now. If they become so later, the last usable pair stays.
 * It polls, since file events miss a kubelet's swap of a link above the files, and some volumes have none.
 */
export async function followCertificate(
  { directory, cert = 'tls.crt', key = 'tls.key' }: CertificateFiles,
  { log, onChange, interval = 1000 }: FollowOptions,
): Promise<FollowedCertificate> {
  const paths = { cert: resolve(directory, cert), key: resolve(directory, key) };
  let current = await readPair(paths);
  let problem: string | undefined;
  let isStopped = false;

  const poll = async (): Promise<void> => {
    try {
      const pair = await readPair(paths, current);
      problem = undefined;
      if (pair === current || isStopped) return;
      onChange(pair);
      current = pair;
      log.info({ path: paths.cert }, 'Loaded a new certificate');
    } catch (error) {
      const { message } = toError(error);
      if (message !== problem) log.warn(`The previous certificate stays in use. ${message}`);
      problem = message;
    } finally {
      if (!isStopped) timer.refresh();
    }
  };
  const timer = setTimeout(() => void poll(), interval).unref();
  return {
    get current(): KeyPair {
      return current;
    },
    stop: () => {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}

/** Returns `known` itself if the files still hold it. */
async function readPair(paths: Record<keyof KeyPair, string>, known?: KeyPair): Promise<KeyPair> {
  try {
    const pair = { cert: await readFile(paths.cert, 'utf8'), key: await readFile(paths.key, 'utf8') };
    if (pair.cert === known?.cert && pair.key === known.key) return known;
    assertKeyPair(pair);
    return pair;
  } catch (cause) {
    throw new Error(
      `Cannot use ${paths.cert} with ${paths.key}: ${toError(cause).message}. Put a certificate and its key there, as PEM.`,
      { cause },
    );
  }
}
