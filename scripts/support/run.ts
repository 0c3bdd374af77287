import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, join } from 'node:path';

export const root = join(import.meta.dirname, '..', '..');

export interface RunOptions {
  /** Collects the output instead of showing it. */
  capture?: boolean;
  env?: NodeJS.ProcessEnv;
}

export interface Outcome {
  ok: boolean;
  stdout: string;
  stderr: string;
}

/** Runs a program in the repository's root, with its installed tools on the path. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<Outcome> {
  const output = options.capture ? 'pipe' : 'inherit';
  const child = spawn(command, args, {
    cwd: root,
    stdio: ['ignore', output, output],
    env: {
      ...process.env,
      PATH: [join(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter),
      TURBO_TELEMETRY_DISABLED: '1',
      ...options.env,
    },
  });

  const captured = { stdout: '', stderr: '' };
  child.stdout?.setEncoding('utf8').on('data', (text: string) => (captured.stdout += text));
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (captured.stderr += text));
  await once(child, 'close');
  return { ok: child.exitCode === 0, ...captured };
}
