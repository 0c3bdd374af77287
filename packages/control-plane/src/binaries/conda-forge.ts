import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import type { Installer } from './binary-cache.js';

export interface SourceOptions {
  version: string;
  env: NodeJS.ProcessEnv;
  report: (message: string) => void;
}

/** Undefined when `micromamba` is not on PATH. */
export function condaForge({ version, env, report }: SourceOptions): Installer | undefined {
  const folders = env.PATH?.split(delimiter).filter(Boolean) ?? [];
  const micromamba = folders.map((folder) => join(folder, 'micromamba')).find((path) => existsSync(path));
  if (!micromamba) return undefined;
  return async (prefix) => {
    report(`Installing Kubernetes ${version} from conda-forge`);
    const options = [
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
    ];
    const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
    await promisify(execFile)(micromamba, ['create', ...options, ...packages], { env });
  };
}
