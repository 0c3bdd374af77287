// `npm run test:k3s`: the subresource suite on k3s, which needs a container engine.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { buildAll } from '../support/build-all.js';
import { root, run } from '../support/run.js';

// Not a dev dependency: an install from a git URL would then fetch it too, and compile its native add-ons.
async function installContainerLibrary(): Promise<boolean> {
  if (existsSync(join(root, 'node_modules', '@testcontainers', 'k3s'))) return true;
  const flags = ['--no-save', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'];
  return (await run('npm', ['install', '--save-dev', ...flags, '@testcontainers/k3s@11'])).ok;
}

async function runSuite(): Promise<boolean> {
  const flags = ['--forbid-only', '--fail-zero', 'packages/testing/test/subresources/*.test.ts'];
  return (await run('mocha', flags, { env: { KEELSON_TEST_BACKEND: 'k3s' } })).ok;
}

if (!((await installContainerLibrary()) && (await buildAll()) && (await runSuite()))) process.exitCode = 1;
