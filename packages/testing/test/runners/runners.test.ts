import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const mocha = createRequire(import.meta.url).resolve('mocha/bin/mocha.js');

const runners = {
  'mocha, as root hooks': {
    args: [mocha, '--no-config', '--timeout=30000', '--require=./mocha-hooks.ts', 'mocha-suite.ts'],
    summary: /1 passing[^]*2 failing/,
    exitCode: 2,
  },
  'node:test': { args: ['--test-reporter=tap', 'node-suite.ts'], summary: /# pass 1\n# fail 2/, exitCode: 1 },
};

/** Resolves only once the runner has ended by itself, which it does not while the environment runs. */
function run(args: string[]): Promise<{ code: unknown; output: string }> {
  const env = { ...process.env, LOG_LEVEL: '' };
  const options = { cwd: join(import.meta.dirname, 'support'), env, timeout: 50_000 };
  return new Promise((resolve) => {
    execFile(process.execPath, ['--import=tsx', ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code, output: stdout + stderr }),
    );
  });
}

describe('a shared environment', () => {
  const results = new Map<string, Awaited<ReturnType<typeof run>>>();

  before(() =>
    Promise.all(Object.entries(runners).map(async ([name, { args }]) => results.set(name, await run(args)))),
  );

  for (const [name, { summary, exitCode }] of Object.entries(runners)) {
    it(`gives each test a namespace, and shows the log of failures alone, under ${name}`, () => {
      const { code, output } = results.get(name)!;
      assert.match(output, summary);
      assert.equal(code, exitCode, output);
      assert.equal(new Set(output.match(/namespace: test-\w+/g)).size, 3, output);
      assert.deepEqual(output.match(/marker-\w+/g), ['marker-failing', 'marker-hook'], output);
    });
  }
});
