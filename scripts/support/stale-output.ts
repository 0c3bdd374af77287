import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';

/**
 * Removes each file in a package's `dist` that has no source in its `src`: tsc and turbo only ever add.
 * Emptying `dist` instead would break whatever is running from it.
 */
export function removeStaleOutput(packageDirectory: string): void {
  const dist = join(packageDirectory, 'dist');
  if (!existsSync(dist)) return;
  for (const entry of readdirSync(dist, { recursive: true, withFileTypes: true })) {
    if (entry.isDirectory()) continue;
    const output = join(entry.parentPath, entry.name);
    const source = relative(dist, output).replace(/\.(js|d\.ts)(\.map)?$/, '.ts');
    if (!existsSync(join(packageDirectory, 'src', source))) rmSync(output);
  }
}
