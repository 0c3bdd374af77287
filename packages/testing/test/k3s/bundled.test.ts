import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { folderOf } from '../support/fixtures.js';

const banner = "import { createRequire as make } from 'node:module'; const require = make(import.meta.url);";

function bundle(contents: string): string {
  const { outputFiles, warnings } = buildSync({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    minifySyntax: true,
    platform: 'node',
    format: 'esm',
    banner: { js: banner },
    // Slow to bundle, and not loaded here.
    external: ['@kubernetes/client-node'],
    write: false,
  });
  assert.deepEqual(warnings, []);
  return outputFiles[0]!.text;
}

describe("the k3s backend in a user's bundle", () => {
  let program: string;
  before(() => {
    program = bundle(`
      import { Secret } from '@keelson/resource/kinds';
      import { ValidatingWebhook } from '@keelson/webhook';
      import { TestEnvironment } from '../../src/index.js';
      const env = await TestEnvironment.start(JSON.parse(process.argv[2]));
      console.log(await env.createNamespace());
      await env.run(new (class extends ValidatingWebhook { kind = Secret; validateCreate() { return { deny: 'denied by the host' }; } })(), { rbac: true });
      await env.client.create(Secret.make({ metadata: { name: 'a' } })).catch(({ message }) => console.log(message));
      await env.stop();`);
    // Checked before any run, since the real package would look for this machine's container engine.
    assert.equal(program.includes('StartedK3sContainer'), false, 'The bundle holds @testcontainers/k3s.');
  });

  /** Runs in a folder where `standIn`, if given, is all that is installed. */
  async function run(options: object, variables: Record<string, string>, standIn?: string): Promise<string> {
    const folder = folderOf({ 'main.mjs': program });
    if (standIn) {
      const home = join(folder, 'node_modules', '@testcontainers', 'k3s');
      mkdirSync(home, { recursive: true });
      writeFileSync(join(home, 'package.json'), '{ "type": "module", "exports": "./index.js" }');
      writeFileSync(join(home, 'index.js'), standIn);
      // Beside the k3s package alone, as pnpm installs it.
      const core = join(home, 'node_modules', 'testcontainers');
      mkdirSync(core, { recursive: true });
      writeFileSync(join(core, 'package.json'), '{ "type": "module", "exports": "./index.js" }');
      writeFileSync(join(core, 'index.js'), "export * from '../../index.js';");
    }
    const env = { ...process.env, KEELSON_TEST_BACKEND: '', KEELSON_K3S_IMAGE: '', ...variables };
    const flags = ['main.mjs', JSON.stringify(options)];
    return (await promisify(execFile)(process.execPath, flags, { cwd: folder, env })).stdout;
  }

  it("runs on the pinned image, with a control plane on a remote host in the container's place, and serves it a webhook", async () => {
    const standIn = bundle("export * from './support/stand-in.js';");
    assert.match(
      await run({}, { KEELSON_TEST_BACKEND: 'k3s' }, standIn),
      /^image: rancher\/k3s:v1\.\d+\.\d+-k3s\d\ntest-\w+\n.*denied by the host.*\ncontainer stopped\n$/,
    );
  });

  it('takes the image from the option, then from KEELSON_K3S_IMAGE', async () => {
    const standIn = "export class K3sContainer { start() { throw new Error('refused'); } }";
    const variables = { KEELSON_K3S_IMAGE: 'k3s:variable' };
    await Promise.all([
      assert.rejects(run({ backend: 'k3s' }, variables, standIn), /could not start k3s:variable/),
      assert.rejects(run({ backend: 'k3s', image: 'k3s:option' }, variables, standIn), /start k3s:option/),
    ]);
  });

  it('says how to install the package when it is absent', async () => {
    await assert.rejects(
      run({ backend: 'k3s' }, {}),
      /which is not installed\. Run "npm install --save-dev @testcontainers\/k3s@11"/,
    );
  });
});
