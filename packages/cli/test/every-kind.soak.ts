import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { CustomResourceDefinition } from '@keelson/resource/kinds';
import { checkout, createApi, createWebhook, keelson } from './support/keelson.js';
import { addOldVersion, newProject, objectsIn } from './support/project.js';

describe('a project with every sort of kind and webhook', function () {
  this.timeout(600_000);

  let project: string;
  const node = (tool: string, ...args: string[]) =>
    spawnSync(process.execPath, [join(checkout, 'node_modules', '.bin', tool), ...args], {
      cwd: project,
      encoding: 'utf8',
      env: { ...process.env, KEELSON_TEST_BACKEND: 'local' },
    });

  before(async () => {
    project = await newProject({ installed: true });
    for (const kind of [
      'Event',
      'ConfigMap',
      'Yes',
      'Operator --cluster-scoped',
      'Cactus --plural cacti --no-controller',
      'Website --no-controller',
    ])
      await keelson(project, createApi(kind));
    await keelson(project, createApi('Deployment', 'apps'));
    addOldVersion(project);
    await keelson(project, createWebhook('Website --conversion'));
    await keelson(project, createWebhook('Operator --validating --mutating'));
    await keelson(project, createWebhook('Pod --validating --mutating', 'core'));
    await keelson(project, createWebhook('Lease --validating --mutating', 'coordination'));
  });

  it('has a CRD for each but the built-in one', () => {
    const crds = objectsIn(project, 'dist/install.yaml').filter(
      ({ kind }) => kind === 'CustomResourceDefinition',
    );
    assert.deepEqual(
      (crds as CustomResourceDefinition[]).map(({ spec: { names, scope } }) => [
        names.kind,
        names.plural,
        scope,
      ]),
      [
        ['Event', 'events', 'Namespaced'],
        ['ConfigMap', 'configmaps', 'Namespaced'],
        ['Yes', 'yes', 'Namespaced'],
        ['Operator', 'operators', 'Cluster'],
        ['Cactus', 'cacti', 'Namespaced'],
        ['Website', 'websites', 'Namespaced'],
      ],
    );
    assert.equal(objectsIn(project, 'config/samples/yes.yaml')[0]?.kind, 'Yes');
    assert.equal(existsSync(join(project, 'src/controllers/cactus.ts')), false);
  });

  it('type-checks', () => {
    const { status, stdout } = node('tsc');
    assert.deepEqual([status, stdout], [0, '']);
  });

  it('passes its own tests', () => {
    const { status, stdout, stderr } = node('mocha');
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /35 passing/);
  });
});
