import { lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { foldersUpFrom } from './installation.js';

/** Throws unless every path is free, so that a refusal comes before the first write. */
export function assertFree(directory: string, paths: Iterable<string>): void {
  for (const path of paths) {
    const full = join(directory, path);
    for (const folder of [...foldersUpFrom(dirname(full))].reverse()) {
      if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() !== false) continue;
      throw new Error(
        `${folder} is a file, where a folder is needed. Nothing was written. Move it away, or choose another name.`,
      );
    }
    if (lstatSync(full, { throwIfNoEntry: false })) {
      throw new Error(`${full} exists already. Nothing was written. Move it away, or choose another name.`);
    }
  }
}

export function writeFiles(directory: string, files: ReadonlyMap<string, string | Buffer>): void {
  for (const [path, content] of files) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
}
