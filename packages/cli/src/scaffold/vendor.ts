import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import type { Installation } from '../project/installation.js';

/**
 * Packs an installed Keelson as `npm pack` would, without building it. The package is on no registry,
 * and a path or URL would not survive a move of the project or the build of an image.
 */
export async function packInstallation({ directory, manifest }: Installation): Promise<Buffer> {
  const stage = mkdtempSync(join(tmpdir(), 'keelson-vendor-'));
  try {
    copyPackage(directory, join(stage, 'package'));
    for (const name of manifest.bundleDependencies) {
      copyPackage(
        realpathSync(join(directory, 'node_modules', name)),
        join(stage, 'package', 'node_modules', name),
      );
    }
    const files = readdirSync(stage, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const paths = files.map((entry) => join(entry.parentPath, entry.name).slice(stage.length + 1)).sort();
    // A fixed time, so that the same Keelson always has the same checksum in a lock file.
    return await create(
      { cwd: stage, gzip: true, portable: true, mtime: new Date('2000-01-01') },
      paths,
    ).concat();
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

function copyPackage(from: string, to: string): void {
  const { scripts, workspaces, devDependencies, packageManager, ...manifest } = JSON.parse(
    readFileSync(join(from, 'package.json'), 'utf8'),
  ) as Installation['manifest'];
  mkdirSync(to, { recursive: true });
  writeFileSync(join(to, 'package.json'), JSON.stringify(manifest, undefined, 2));
  for (const name of [...manifest.files, 'LICENSE', 'README.md']) {
    if (existsSync(join(from, name))) cpSync(join(from, name), join(to, name), { recursive: true });
  }
}
