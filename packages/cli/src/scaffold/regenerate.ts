import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { runKeelson } from '../project/delegate.js';
import { installationFor } from '../project/installation.js';
import { operatorFile } from '../project/project.js';

/** Brings the manifests up to date after scaffolding, where the project's code can be run. */
export async function regenerate(directory: string): Promise<void> {
  const installation = installationFor(directory);
  if (!installation || !existsSync(join(directory, operatorFile))) return;
  if ((await runKeelson(installation, ['generate'], directory)) === 0) return;
  throw new Error(
    'The files were created, but the manifests were not. Correct the error above, and run "npx keelson generate".',
  );
}
