import { cp, mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root } from '../paths.js';

const template = join(root, 'packages/cli/templates/project');

/** Makes a user's project: the scaffold's build.js and tsconfig.json, with `keelson` installed. */
export async function createProject(directory: string): Promise<string> {
  await mkdir(join(directory, 'src'), { recursive: true });
  await mkdir(join(directory, 'node_modules'));
  await symlink(root, join(directory, 'node_modules/keelson'));
  for (const name of ['zod', 'esbuild', '@types', '@kubernetes']) {
    await symlink(join(root, 'node_modules', name), join(directory, 'node_modules', name));
  }
  for (const name of ['build.js', 'tsconfig.json', 'Dockerfile']) {
    await cp(join(template, name), join(directory, name));
  }
  await writeFile(join(directory, 'package.json'), '{ "type": "module" }');
  return directory;
}
