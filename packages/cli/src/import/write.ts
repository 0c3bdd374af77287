import { lstat, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { decodeText } from '@keelson/manifests';
import { toError } from '@keelson/timing';
import { marker, type GeneratedFile } from './render.js';

/** Checks every path before it writes to any. Resolves to the paths. */
export async function writeFiles(
  files: readonly GeneratedFile[],
  { output, force = false }: { output: string; force?: boolean },
): Promise<string[]> {
  const texts = new Map<string, string>();
  for (const file of files) {
    const path = join(output, file.path);
    if (texts.has(path)) {
      throw new Error(
        `${path} would be written twice: a group, version and kind is defined twice. Keep one.`,
      );
    }
    await assertReplaceable(path, force);
    texts.set(path, file.text);
  }
  for (const [path, text] of texts) {
    try {
      await mkdir(dirname(path), { recursive: true });
      // Replaces a link, where a plain write would change the file behind it.
      await rm(path, { force: true });
      await writeFile(path, text);
    } catch (cause) {
      throw unwritable(path, cause);
    }
  }
  return [...texts.keys()];
}

async function assertReplaceable(path: string, force: boolean): Promise<void> {
  const entry = await lstat(path).catch((cause: unknown) => {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw unwritable(path, cause);
  });
  if (entry?.isDirectory()) throw new Error(`${path} is a folder. Move it, or choose another --output.`);
  if (!entry || force) return;
  const text = entry.isFile() ? decodeText(await readFile(path)) : '';
  if (text.trimStart().startsWith(marker)) return;
  throw new Error(
    `${path} exists, and keelson import did not write it. Move it, or replace it with --force.`,
  );
}

function unwritable(path: string, cause: unknown): Error {
  return new Error(`Cannot write ${path}: ${toError(cause).message}. Check --output.`, { cause });
}
