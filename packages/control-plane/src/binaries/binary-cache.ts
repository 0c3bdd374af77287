import { readdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { createOwnedDirectory, removeDirectory } from '../owned-directory.js';
import { binariesIn, hasServers, platform, type Binaries } from './binaries.js';
import { newestSatisfying, versionOf } from './version.js';

/** Creates the folder `prefix`, with the executables in its `bin`. Its parent is free for scratch files. */
export type Installer = (prefix: string) => Promise<void>;

/** One folder per Kubernetes version. Each appears by an atomic rename, so it is whole or absent. */
export class BinaryCache {
  readonly #directory: string;

  constructor(env: NodeJS.ProcessEnv) {
    const root = env.KEELSON_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'keelson');
    this.#directory = resolve(root, 'kubernetes', platform);
  }

  async find(requested: string): Promise<Binaries | undefined> {
    const entries = await readdir(this.#directory).catch(() => []);
    const version = newestSatisfying(
      entries.filter((entry) => this.#read(entry)),
      requested,
    );
    return version === undefined ? undefined : this.#read(version);
  }

  async install(installer: Installer): Promise<Binaries> {
    const staging = await createOwnedDirectory(this.#directory, 'installing');
    try {
      const prefix = join(staging, 'prefix');
      await installer(prefix);
      const staged = binariesIn(join(prefix, 'bin'));
      if (!hasServers(staged)) throw new Error('it did not provide both etcd and kube-apiserver');
      const [version] = await Promise.all([versionOf(staged.apiServer), versionOf(staged.etcd)]);
      return await this.#publish(prefix, version);
    } finally {
      await removeDirectory(staging);
    }
  }

  async #publish(prefix: string, version: string): Promise<Binaries> {
    const entry = join(this.#directory, version);
    // The rename fails when a concurrent install got there first, and that one's copy is as good.
    const cause: unknown = await rename(prefix, entry).catch((error: unknown) => error);
    const binaries = this.#read(version);
    if (!binaries) throw new Error(`${entry} is damaged or cannot be written; delete it`, { cause });
    return binaries;
  }

  #read(entry: string): Binaries | undefined {
    const binaries = binariesIn(join(this.#directory, entry, 'bin'));
    return hasServers(binaries) ? binaries : undefined;
  }
}
