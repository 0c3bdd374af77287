import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Poller, systemClock, toError, type Clock } from '@keelson/timing';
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
  stop(): Promise<void>;
}

interface FollowOptions {
  log: { info(fields: object, message: string): void; warn(message: string): void };
  /** Called with each usable pair after the first. */
  onChange: (pair: KeyPair) => void;
  /** The pause between reads, in milliseconds. Default: 1 s. */
  interval?: number;
  clock?: Clock;
}

/**
 * Rejects if the files are unusable now. If they become unusable later, the last usable pair stays in use.
 * The files are polled: file events miss the kubelet's swap of a parent symlink, and some volumes send no events.
 */
export async function followCertificate(
  { directory, cert = 'tls.crt', key = 'tls.key' }: CertificateFiles,
  { log, onChange, interval = 1000, clock = systemClock }: FollowOptions,
): Promise<FollowedCertificate> {
  const paths = { cert: resolve(directory, cert), key: resolve(directory, key) };
  let current = await readPair(paths);
  const poller = new Poller(clock);
  const reload = async (): Promise<number> => {
    const pair = await readPair(paths, current);
    if (pair !== current && !poller.signal.aborted) {
      onChange(pair);
      current = pair;
      log.info({ path: paths.cert }, 'Loaded a new certificate');
    }
    return interval;
  };
  poller.start(reload, interval, ({ message }) =>
    log.warn(`The previous certificate stays in use. ${message}`),
  );
  return {
    get current(): KeyPair {
      return current;
    },
    stop: () => poller.stop(),
  };
}

/** Returns the `known` object itself when the files are unchanged, which skips the costly check of the key. */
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
