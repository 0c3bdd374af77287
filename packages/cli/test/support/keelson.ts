import assert from 'node:assert/strict';
import { join } from 'node:path';
import { main } from '../../src/main.js';

export const checkout = join(import.meta.dirname, '..', '..', '..', '..');
export const bin = join(checkout, 'bin', 'keelson.js');

/** Runs the command in this process, which saves half a second each time. */
export async function attempt(cwd: string, line: string): Promise<{ code: number; output: string }> {
  const [original, home] = [{ ...console }, process.cwd()];
  let output = '';
  console.log = console.error = (text: string) => (output += `${text}\n`);
  process.chdir(cwd);
  try {
    return { code: await main(line.split(' ')), output };
  } finally {
    Object.assign(console, original);
    process.chdir(home);
  }
}

/** Resolves to the output of a command that has to work. */
export async function keelson(cwd: string, line: string): Promise<string> {
  const { code, output } = await attempt(cwd, line);
  assert.equal(code, 0, output);
  return output;
}

export const createWebhook = (rest: string, group = 'web') =>
  `create webhook --group ${group} --version v1 --kind ${rest}`;

export const createApi = (kind: string, group = 'web') =>
  `create api --group ${group} --version v1 --kind ${kind}`;
