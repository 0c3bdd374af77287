import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { runIn } from './shell.js';

export const newestMajor = 24;

/** The path of that Node.js: `NEWEST_NODE`, or else conda-forge's, which is cached beside the Kubernetes binaries. */
export async function newestNode(): Promise<string> {
  const { NEWEST_NODE, KEELSON_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (NEWEST_NODE) return NEWEST_NODE;
  const cache = KEELSON_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'keelson');
  const folder = resolve(cache, 'node', `${process.platform}-${process.arch}`);
  const entry = join(folder, String(newestMajor));
  const node = join(entry, 'bin', 'node');
  if (existsSync(node)) return node;

  mkdirSync(folder, { recursive: true });
  const staging = mkdtempSync(join(folder, 'installing-'));
  try {
    const prefix = join(staging, 'prefix');
    const flags = ['--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await runIn(staging, 'micromamba', 'create', ...flags, `nodejs=${newestMajor}`);
    // By a rename, so that it is whole or absent.
    renameSync(prefix, entry);
  } catch (cause) {
    // A concurrent run may have got there first.
    if (!existsSync(node))
      throw new Error(
        `Cannot install Node.js ${newestMajor}. Put micromamba on PATH, or give the path of one in NEWEST_NODE.`,
        { cause },
      );
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
  return node;
}
