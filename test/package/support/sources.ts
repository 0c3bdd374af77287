import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkout, runIn } from './shell.js';

const scratch = mkdtempSync(join(tmpdir(), 'keelson-package-'));
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** A new folder outside the checkout, removed when the run ends. */
export function makeFolder(label: string): string {
  return mkdtempSync(join(scratch, `${label}-`));
}

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

/** The path of what `npm pack` makes, in a checkout that holds the output of deleted sources. */
export const tarball = once(async () => {
  const stale = ['dist', 'packages/client/dist']
    .filter((dist) => existsSync(join(checkout, dist)))
    .map((dist) => join(checkout, dist, 'stale.js'));
  const folder = makeFolder('tarball');
  try {
    for (const path of stale) writeFileSync(path, '');
    const name = await runIn(checkout, 'npm', 'pack', '--silent', '--pack-destination', folder);
    return join(folder, name.trim());
  } finally {
    for (const path of stale) rmSync(path, { force: true });
  }
});

/** The URL of a repository that holds the working tree, so that uncommitted changes are tested too. */
export const gitUrl = once(async () => {
  const folder = makeFolder('repository');
  const listed = await runIn(checkout, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of listed.split('\0')) {
    if (file && existsSync(join(checkout, file))) cpSync(join(checkout, file), join(folder, file));
  }
  await commitAll(folder);
  return `git+file://${folder}`;
});

/** Makes the folder a git repository with one commit. */
export async function commitAll(folder: string): Promise<void> {
  const settings = ['user.name=Test', 'user.email=test@example.com', 'commit.gpgSign=false'];
  await runIn(folder, 'git', 'init');
  await runIn(folder, 'git', 'add', '.');
  await runIn(folder, 'git', ...settings.flatMap((each) => ['-c', each]), 'commit', '--message=Snapshot');
}
