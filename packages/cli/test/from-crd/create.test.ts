import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { readCrds } from '@keelson/manifests';
import type { ClusterRole, CustomResourceDefinition } from '@keelson/resource/kinds';
import { checkout, createWebhook, keelson } from '../support/keelson.js';
import { assertRefused, edit, folderOf, newProject, objectsIn, read, write } from '../support/project.js';

const fleet = join(import.meta.dirname, 'fleet.yaml');
const text = readFileSync(fleet, 'utf8');
const fromCrd = (file: string, rest = '--kind Ferry') => `create api --from-crd ${file} ${rest}`.trim();

const joinedVersions = `
import { defineVersions, type ObjectOf } from 'keelson';
import { Ferry as hub } from './ferry/v1.js';
import { Ferry as old } from './ferry/v1beta1.js';

export const Ferry = defineVersions({ hub, spokes: [old], storage: 'v1', convert: { v1beta1: {
  toHub: ({ spec, status }) => ({ spec: { route: spec.line, decks: 1 }, status }),
  fromHub: ({ spec, status }) => ({ spec: { line: spec.route }, status }),
} } });
export type Ferry = ObjectOf<typeof Ferry>;
`;

describe('keelson create api --from-crd', () => {
  describe('refuses', () => {
    for (const [what, content, rest, message] of [
      ['to choose among CRDs', text, '', /several CRDs.*Ferry \(fleet.example.org\), Harbour/],
      ['a version that is not served', text, '--kind Ferry --version v2', /not serve v2.*v1beta1, v1\./],
      ['a quoted bound', text.replace('maxLength: 20', 'maxLength: "20"'), undefined, /"maxLength" is "20"/],
      [
        'a default that would be rounded',
        text.replace('default: 1', 'default: 9007199254740993'),
        undefined,
        /decks\.default .*2\^53/,
      ],
      ['a Helm template', `{{- if .Values.crds }}\n${text}{{- end }}\n`, undefined, /:1: .*helm template/],
      ['a quoted Helm action', text.replace('harbour', '"{{ .Chart.Name }}"'), undefined, /helm template/],
      ['a wrong name', text.replace(/name: ferries.*/, 'name: "a\\nb"'), undefined, /Name it ferries\.fleet/],
    ] as const) {
      it(what, async () => {
        const file = join(folderOf({ 'crd.yaml': content }), 'crd.yaml');
        await assertRefused(await newProject(), fromCrd(file, rest), message);
      });
    }
  });

  describe('makes a project', () => {
    let original: string;
    let project: string;
    let output: string;

    before(async () => {
      original = await newProject({ installed: true });
      output = await keelson(original, fromCrd(fleet));
      output += await keelson(original, fromCrd('crds/fleet.yaml', '--kind Harbour'));
    });
    beforeEach(() => cpSync(original, (project = folderOf()), { recursive: true }));

    it('that ships the CRDs unchanged', async () => {
      assert.equal(read(project, 'crds/fleet.yaml'), text);
      for (const path of ['config/crd', 'dist/install.yaml']) {
        const shipped = await readCrds([join(project, path)]);
        for (const { metadata } of shipped) {
          const kept = Object.entries(metadata.annotations!).filter(
            ([name]) => !/argocd|fluxcd|helm/.test(name),
          );
          if (kept.length > 0) metadata.annotations = Object.fromEntries(kept);
          else delete metadata.annotations;
        }
        assert.deepEqual(shipped, await readCrds([fleet]));
      }
      assert.match(read(project, 'dist/chart/templates/crds.yaml'), /shows it as \\x7b\{ \.Route/);
      await keelson(project, `check-crds config/crd --against ${fleet}`);
      assert.deepEqual(output.match(/Warning: \S+ .{26}/g), [
        'Warning: ferries.fleet.example.org names a conversion webhook',
      ]);
    });

    it('with RBAC and a reference from the CRDs, and no descriptions at run time', () => {
      const granted = (objectsIn(project, 'config/rbac/roles.yaml') as ClusterRole[])
        .flatMap(({ rules = [] }) => rules)
        .flatMap(({ resources = [] }) => resources);
      assert.ok(granted.includes('ferries/status') && granted.includes('harbours'));
      assert.ok(!granted.includes('harbours/status'));
      assert.match(read(project, 'dist/api-reference.md'), /`spec.route`.*Where it sails/);
      assert.doesNotMatch(read(project, 'src/api/ferry/crd.generated.ts'), /Where it sails/);
    });

    it('that follows a change to the file', async () => {
      await assertRefused(
        project,
        fromCrd(fleet),
        /has ferries.fleet.example.org already, from crds\/fleet.yaml/,
      );
      edit(project, 'crds/fleet.yaml', 'name: v1beta1', 'name: v1beta2');
      edit(project, 'crds/fleet.yaml', 'sails: {', 'oars: { type: boolean }\n                sails: {');
      write(project, { 'src/api/ferry/mine.ts': 'export {};' });
      await assertRefused(project, 'generate --check', /src\/api\/ferry\/v1.ts[^]*config\/crd/);
      await keelson(project, 'generate');
      assert.match(read(project, 'src/api/ferry/v1.ts'), /oars\?: boolean/);
      assert.match(read(project, 'dist/install.yaml'), /oars:/);
      const exists = (name: string) => existsSync(join(project, `src/api/ferry/${name}.ts`));
      assert.deepEqual(['v1beta1', 'v1beta2', 'mine'].map(exists), [false, true, true]);

      edit(project, 'src/api/ferry.ts', 'crds/fleet.yaml', 'crds/moved.yaml');
      await assertRefused(project, 'generate', /moved.yaml.*comment in src\/api\/ferry.ts/);
    });

    it("whose webhook tests keep the sample's name, which the CRD may have a rule for", async () => {
      edit(project, 'config/samples/harbour.yaml', 'name: sample', 'name: cluster');
      await keelson(project, createWebhook('Harbour --validating --mutating', 'fleet.example.org'));
      for (const sort of ['validator', 'mutator'])
        assert.match(read(project, `test/webhooks/harbour-${sort}.test.ts`), /name: 'cluster'/);
    });

    it('that compiles and passes its tests, with webhooks and its own conversion', async () => {
      edit(project, 'src/api/ferry.ts', "export * from './ferry/v1.js';", joinedVersions);
      await keelson(project, createWebhook('Ferry --validating --conversion', 'fleet.example.org'));
      const [crd] = objectsIn(
        project,
        'config/crd/fleet.example.org_ferries.yaml',
      ) as CustomResourceDefinition[];
      assert.equal(crd!.spec.conversion?.webhook?.clientConfig?.service?.namespace, 'shop-system');

      for (const kind of ['ferry', 'harbour'])
        edit(project, `test/controllers/${kind}.test.ts`, 'budget: 30_000', 'budget: 300');
      const run = (script: string) =>
        promisify(execFile)(process.execPath, [join(checkout, 'node_modules', script)], {
          cwd: project,
        }).catch((error: unknown) =>
          assert.fail(`${String(error)}\n${(error as { stdout: string }).stdout}`),
        );
      const [{ stdout }] = await Promise.all([run('mocha/bin/mocha.js'), run('typescript/bin/tsc')]);
      assert.match(stdout, /12 passing/);
    }).timeout(300_000);
  });
});
