import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Service, type CustomResourceDefinition } from 'keelson/kinds';
import { eventually, TestEnvironment } from 'keelson/testing';
import { Website } from '../src/api.js';

const nodeArguments = (file: string): string[] => ['--import=tsx', join(import.meta.dirname, '../src', file)];

describe('the website program', () => {
  let env: TestEnvironment;

  before(async () => {
    const printed = execFileSync(process.execPath, nodeArguments('print-crd.ts'), { encoding: 'utf8' });
    env = await TestEnvironment.start({ crds: [JSON.parse(printed) as CustomResourceDefinition] });
  });

  after(() => env.stop());

  it('reconciles on the cluster in KUBECONFIG, and exits cleanly on SIGTERM', async () => {
    const key = { namespace: await env.createNamespace(), name: 'hello' };
    await env.client.create(Website.make({ metadata: key, spec: { html: 'hi' } }));

    const program = spawn(process.execPath, nodeArguments('main.ts'), {
      env: { ...process.env, KUBECONFIG: env.kubeconfig, LOG_LEVEL: 'warn' },
      stdio: 'inherit',
    });
    const exit = once(program, 'exit');
    try {
      await eventually(() => env.client.get(Service, key), { timeout: 45_000 });
    } finally {
      program.kill('SIGTERM');
    }
    assert.deepEqual(await exit, [0, null]);
  });
});
