import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, readlink, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';

/** Makes a private folder named after this process, and sweeps those of processes that have died. */
export async function createOwnedDirectory(parent: string, label: string): Promise<string> {
  const prefix = `${label}-${await processTableId()}-`;
  await mkdir(parent, { recursive: true });
  const stale = (await readdir(parent)).filter(
    (name) => name.startsWith(prefix) && hasDied(Number.parseInt(name.slice(prefix.length), 10)),
  );
  // Best effort: a folder may be another user's, or someone else may be sweeping it too.
  await Promise.allSettled(stale.map((name) => removeDirectory(join(parent, name))));
  return mkdtemp(join(parent, `${prefix}${process.pid}-`));
}

export async function removeDirectory(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true, maxRetries: 3 });
}

/** Containers can share a folder, and a process id from one means nothing in another. */
async function processTableId(): Promise<string> {
  const pidNamespace = await readlink('/proc/self/ns/pid').catch(() => '');
  return createHash('sha256').update(`${hostname()} ${pidNamespace}`).digest('hex').slice(0, 6);
}

function hasDied(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
