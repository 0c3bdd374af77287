import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';

/** Runs `code` in a new process group, with this package's exports as `keelson`. */
export function runChild(code: string, env: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams {
  const entry = new URL('../../src/index.ts', import.meta.url).href;
  const program = `import * as keelson from '${entry}'; ${code}`;
  const flags = ['--import=tsx', '--input-type=module', '--eval', program];
  return spawn(process.execPath, flags, { env, detached: true });
}
