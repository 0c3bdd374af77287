import { cp, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root } from '../paths.js';

/** Makes a user's project: the scaffold's build.js and tsconfig.json, with `keelson` installed from `checkout`. */
export async function createProject(directory: string, checkout = root): Promise<string> {
  const template = join(checkout, 'packages/cli/templates/project');
  await mkdir(join(directory, 'src'), { recursive: true });
  await mkdir(join(directory, 'node_modules'));
  await symlink(checkout, join(directory, 'node_modules/keelson'));
  for (const name of ['zod', 'esbuild', '@types', '@kubernetes']) {
    await symlink(join(checkout, 'node_modules', name), join(directory, 'node_modules', name));
  }
  for (const name of ['build.js', 'tsconfig.json', 'Dockerfile']) {
    await cp(join(template, name), join(directory, name));
  }
  await writeFile(join(directory, 'package.json'), '{ "type": "module" }');
  return directory;
}

/** The figures differ by a quarter between versions of Node.js, so only the one that ships is measured. */
export async function assertImageNode(): Promise<void> {
  const dockerfile = await readFile(join(root, 'packages/cli/templates/project/Dockerfile'), 'utf8');
  const major = /^FROM node:(\d+)/m.exec(dockerfile)?.[1] ?? '';
  if (!process.version.startsWith(`v${major}.`))
    throw new Error(
      `This is Node.js ${process.version}. Run the benchmark on Node.js ${major}, as the scaffold's image does.`,
    );
}
