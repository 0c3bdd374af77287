import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestEnvironment } from '@keelson/testing';
import { Website } from './consumer/api.js';
import { newestMajor, newestNode } from './support/newest-node.js';
import { versions } from './support/project.js';
import { checkout, runIn } from './support/shell.js';
import { makeFolder, tarball } from './support/sources.js';

const compilerOptions = {
  target: 'es2023',
  lib: ['es2023'],
  module: 'nodenext',
  types: ['node'],
  strict: true,
  exactOptionalPropertyTypes: true,
  declaration: true,
  skipLibCheck: false,
  rootDir: 'src',
  outDir: 'out',
};

describe('a consumer of the tarball, with the newest of everything', () => {
  const project = makeFolder('consumer');
  let node: string;

  const versionOf = (name: string) =>
    (
      JSON.parse(readFileSync(join(project, 'node_modules', name, 'package.json'), 'utf8')) as {
        version: string;
      }
    ).version;

  /** Compiles some files of `src` with the TypeScript that is installed in `home`. */
  function compile(home: string, names: string[], options = {}): Promise<string> {
    const files = names.map((name) => `src/${name}.ts`);
    writeFileSync(
      join(project, 'tsconfig.json'),
      JSON.stringify({ compilerOptions: { ...compilerOptions, ...options }, files }),
    );
    return runIn(project, node, join(home, 'node_modules', 'typescript', 'bin', 'tsc'));
  }

  before(async () => {
    node = await newestNode();
    cpSync(join(import.meta.dirname, 'consumer'), join(project, 'src'), { recursive: true });
    writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
    const packages = [
      await tarball(),
      '@kubernetes/client-node@2',
      `@types/node@${newestMajor}`,
      'typescript@latest',
      ...['zod', '@opentelemetry/api', '@opentelemetry/sdk-trace-node'].map(
        (name) => `${name}@${versions[name]!}`,
      ),
    ];
    // Not --prefer-offline, with which "latest" is whatever it was when npm last asked.
    await runIn(project, 'npm', 'install', '--no-audit', '--no-fund', ...packages);
  });

  for (const [which, home] of [
    ['the newest TypeScript', project],
    ["Keelson's own TypeScript", checkout],
  ] as const) {
    it(`emits declarations, and checks Keelson's, with ${which}`, async () => {
      for (const names of [['api'], ['components', 'environment']]) {
        await compile(home, names);
        for (const name of names) {
          const declarations = readFileSync(join(project, 'out', `${name}.d.ts`), 'utf8');
          assert.doesNotMatch(declarations, /\bany\b|@keelson|node_modules/);
        }
      }
    });
  }

  it(`reconciles on Node.js ${newestMajor} through a KubeConfig of client-node 2`, async () => {
    assert.match(versionOf('@kubernetes/client-node'), /^2\./);
    // client-node's own types need @types/ws, which it does not bring.
    await compile(project, ['reconcile'], { skipLibCheck: true });
    const result = JSON.parse(await runIn(project, node, 'out/reconcile.js')) as {
      node: string;
      data: unknown;
    };
    assert.equal(parseInt(result.node), newestMajor);
    assert.deepEqual(result.data, { html: 'hi' });
  });

  it("traces a reconcile from the scaffold's bundle, without node_modules", async () => {
    cpSync(join(checkout, 'packages/cli/templates/project/build.js'), join(project, 'build.js'));
    await runIn(project, node, 'build.js');
    const image = makeFolder('image');
    cpSync(join(project, 'dist'), image, { recursive: true });

    const env = await TestEnvironment.start({ backend: 'local', crds: [Website], garbageCollection: false });
    try {
      const output = await runIn(image, node, 'main.mjs', env.kubeconfig);
      const spans = JSON.parse(output) as { name: string; parent?: string }[];
      const applied = spans.find(({ name }) => name === 'PATCH configmaps');
      assert.equal(applied?.parent, 'reconcile website', output);
    } finally {
      await env.stop();
    }
  });
});
