import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { readCrds, type Crd } from '@keelson/manifests';
import { toError } from '@keelson/timing';

/** The CRDs that `path` held at a git ref. There are none if the path is newer than that. */
export async function readCrdsAt(ref: string, path: string, warn: (message: string) => void): Promise<Crd[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'keelson-crds-'));
  // An index of its own, so that the user's stays as it is.
  const env = { ...process.env, GIT_INDEX_FILE: join(scratch, 'index') };
  const git = async (cwd: string, ...args: string[]): Promise<string> =>
    (await promisify(execFile)('git', args, { cwd, env })).stdout.trim();
  try {
    const real = realpathSync(path);
    let root: string;
    try {
      root = await git(statSync(real).isDirectory() ? real : dirname(real), 'rev-parse', '--show-toplevel');
      await git(
        root,
        'read-tree',
        await git(root, 'rev-parse', '--verify', '--end-of-options', `${ref}^{tree}`),
      );
    } catch (cause) {
      const reason = (cause as { stderr?: string }).stderr?.trim() || toError(cause).message;
      throw new Error(
        `--against is ${JSON.stringify(ref)}, which is no file, no folder and no git ref (${reason}). Give one of those, or "cluster". In a shallow clone, fetch the ref first.`,
        { cause },
      );
    }
    // The whole tree, as a kustomization may list files outside its folder.
    await git(root, 'checkout-index', '--all', `--prefix=${join(scratch, 'tree')}/`);
    const old = join(scratch, 'tree', relative(root, real));
    if (!existsSync(old)) warn(`${path} does not exist at ${ref}, so all its CRDs count as new.`);
    const inRepository = (text: string): string => text.replaceAll(`${join(scratch, 'tree')}/`, `${ref}:`);
    const options = { mayBeEmpty: true };
    return await readCrds(
      existsSync(old) ? [old] : [],
      (message) => warn(inRepository(message)),
      options,
    ).catch((cause: unknown) => {
      throw new Error(inRepository(toError(cause).message), { cause });
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
