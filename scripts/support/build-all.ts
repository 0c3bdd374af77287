import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './run.js';
import { removeStaleOutput } from './stale-output.js';

/** Builds every package, then the `keelson` entries. Resolves to whether it worked. */
export async function buildAll(): Promise<boolean> {
  // Standard error throughout: `npm pack` builds, and its standard output is the tarball's name.
  console.error('Building');
  for (const [command, args] of [
    ['turbo', ['run', 'build']],
    ['tsc', ['--project', 'src']],
  ] as const) {
    const { ok, stdout, stderr } = await run(command, [...args], { capture: true });
    if (!ok) {
      console.error(stdout + stderr);
      return false;
    }
  }
  const packages = readdirSync(join(root, 'packages')).map((name) => join(root, 'packages', name));
  for (const directory of [root, ...packages]) removeStaleOutput(directory);
  return true;
}
