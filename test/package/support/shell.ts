import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';

export const checkout = join(import.meta.dirname, '..', '..', '..');

// A user's shell has neither the checkout's tools, nor the settings of `npm run`, nor a git hook's repository.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(npm_(package|lifecycle)_|npm_config_local_prefix$|GIT_(DIR|INDEX_FILE|WORK_TREE)$)/.test(name),
    ),
  ),
  PATH: process.env.PATH?.split(delimiter)
    .filter((folder) => !folder.endsWith(join('node_modules', '.bin')))
    .join(delimiter),
  KEELSON_TEST_BACKEND: 'local',
};

/** Resolves to the program's standard output, or rejects with all that it printed. */
export function runIn(cwd: string, command: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env, timeout: 480_000, maxBuffer: 2 ** 26 }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout);
    });
  });
}
