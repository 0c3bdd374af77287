import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A copy of the `keelson` package on disk. */
export interface Installation {
  directory: string;
  version: string;
  manifest: Record<string, unknown> & { files: string[]; bundleDependencies: string[] };
}

export function* foldersUpFrom(start: string): Generator<string> {
  for (let folder = start; ; folder = dirname(folder)) {
    yield folder;
    if (folder === dirname(folder)) return;
  }
}

function findInstallation(candidates: Iterable<string>): Installation | undefined {
  for (const directory of candidates) {
    const path = join(directory, 'package.json');
    if (!existsSync(path)) continue;
    const manifest = JSON.parse(readFileSync(path, 'utf8')) as Installation['manifest'];
    if (manifest.name !== 'keelson') continue;
    return { directory: realpathSync(directory), version: String(manifest.version), manifest };
  }
  return undefined;
}

/** The Keelson that is running. */
export function ownInstallation(): Installation {
  const installation = findInstallation(foldersUpFrom(import.meta.dirname));
  if (!installation)
    throw new Error('This copy of the keelson command is not inside the keelson package. Install it again.');
  return installation;
}

/** The Keelson that code in `directory` imports. */
export function installationFor(directory: string): Installation | undefined {
  return findInstallation(
    [...foldersUpFrom(directory)].map((folder) => join(folder, 'node_modules', 'keelson')),
  );
}
