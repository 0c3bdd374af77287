import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkout, runIn } from './shell.js';
import { makeFolder } from './sources.js';

/** The ranges that the checkout develops with. */
export const { devDependencies: versions } = JSON.parse(
  readFileSync(join(checkout, 'package.json'), 'utf8'),
) as {
  devDependencies: Record<string, string>;
};

/** Sets up a user's project as the README says, with Keelson from `source`. Resolves to its folder. */
export async function createProject(source: string): Promise<string> {
  const folder = makeFolder('project');
  const compilerOptions = { module: 'nodenext', types: ['node'], strict: true };
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));

  const others = ['zod', 'typescript', 'tsx', '@types/node'].map((name) => `${name}@${versions[name]!}`);
  await runIn(folder, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source, ...others);
  return folder;
}
