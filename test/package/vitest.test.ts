import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { createProject } from './support/project.js';
import { runIn } from './support/shell.js';
import { tarball } from './support/sources.js';

const suite = `
import { Reconciler } from 'keelson';
import { ConfigMap } from 'keelson/kinds';
import { shareEnvironment } from 'keelson/testing';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';

const shared = shareEnvironment();
beforeAll(shared.hooks.beforeAll, 600_000);
beforeEach(shared.hooks.beforeEach);
afterEach(shared.hooks.afterEach);
afterAll(shared.hooks.afterAll);

class Announcer extends Reconciler {
  kind = ConfigMap;
  name = 'announcer';
  async reconcile({ data }, { log }) {
    if (data?.marker) log.error('marker-' + data.marker);
  }
}

async function announce(marker) {
  const { env, namespace } = shared;
  console.log('namespace: ' + namespace);
  await env.run(new Announcer());
  await env.client.create(ConfigMap.make({ metadata: { namespace, name: 'a' }, data: { marker } }));
  await env.settled();
}

it('passes', () => announce('passing'));
it('fails', () => announce('failing').then(() => expect.fail('on purpose')));
describe('a hook', () => {
  beforeEach(() => announce('hook').then(() => expect.fail('on purpose')));
  it('never runs', () => announce('unreached'));
});
`;

describe('a shared environment under Vitest', () => {
  it('gives each test a namespace, and shows the log of failures alone', async () => {
    const project = await createProject(await tarball());
    // Vitest 5 needs Node.js 22.
    await runIn(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', 'vitest@4');
    writeFileSync(join(project, 'shared.test.js'), suite);

    const flags = ['--reporter=default', '--testTimeout=30000'];
    const output = await runIn(project, 'npx', '--no-install', 'vitest', 'run', ...flags).then(
      (stdout) => assert.fail(`Vitest reported no failure:\n${stdout}`),
      (error: unknown) => stripVTControlCharacters((error as Error).message),
    );
    assert.match(output, /Tests +2 failed \| 1 passed/);
    assert.equal(new Set(output.match(/namespace: test-\w+/g)).size, 3, output);
    assert.deepEqual(output.match(/marker-\w+/g), ['marker-failing', 'marker-hook'], output);
  });
});
