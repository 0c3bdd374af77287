import { cp, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { isAtLeast, versionOf } from '../binaries/version.js';
import type { Credentials } from '../credentials.js';
import { removeDirectory } from '../owned-directory.js';
import { onFreePort } from './free-port.js';
import { answersOk } from './probe.js';
import { ServerProcess } from './server-process.js';

interface EtcdOptions {
  binary: string;
  directory: string;
  credentials: Credentials;
}

/** A single-member etcd that takes only clients with a certificate. */
export class Etcd {
  readonly url: string;
  readonly version: string;
  readonly #options: EtcdOptions;
  readonly #data: string;
  #process: ServerProcess | undefined;

  private constructor(options: EtcdOptions, version: string, port: number) {
    this.url = `https://127.0.0.1:${port}`;
    this.version = version;
    this.#options = options;
    this.#data = join(options.directory, `etcd-${port}`);
  }

  static async start(options: EtcdOptions): Promise<Etcd> {
    const version = await versionOf(options.binary);
    return onFreePort(async (port) => {
      const etcd = new Etcd(options, version, port);
      await etcd.#launch();
      return etcd;
    });
  }

  /** Copies the data as a crash would leave it, and returns the copy's path. */
  async backUp(): Promise<string> {
    if (!this.#process?.running) throw new Error('Cannot take a snapshot: etcd is not running.');
    const backup = await mkdtemp(join(this.#options.directory, 'snapshot-'));
    // The .tmp file is 64 MB reserved for the next log segment.
    const filter = (path: string): boolean => !path.endsWith('.tmp');
    await this.#process.whileFrozen(() => cp(this.#data, backup, { recursive: true, filter }));
    return backup;
  }

  async restore(backup: string): Promise<void> {
    await this.stop();
    await removeDirectory(this.#data);
    await cp(backup, this.#data, { recursive: true });
    await this.#launch();
  }

  async stop(): Promise<void> {
    await this.#process?.stop();
  }

  async #launch(): Promise<void> {
    const { binary, credentials } = this.#options;
    const { authority, files, serving } = credentials;
    this.#process = await ServerProcess.start({
      name: 'etcd',
      binary,
      flags: [
        `--data-dir=${this.#data}`,
        `--listen-client-urls=${this.url}`,
        `--advertise-client-urls=${this.url}`,
        '--listen-peer-urls=http://127.0.0.1:0',
        `--cert-file=${files.cert}`,
        `--key-file=${files.key}`,
        `--trusted-ca-file=${files.ca}`,
        '--client-cert-auth',
        // A lone member waits out one election timeout before it serves.
        '--heartbeat-interval=10',
        '--election-timeout=50',
        ...(isAtLeast(this.version, '3.4.16') ? ['--unsafe-no-fsync'] : []),
      ],
      isReady: () => answersOk(`${this.url}/health`, { ca: authority.cert, ...serving }),
    });
  }
}
