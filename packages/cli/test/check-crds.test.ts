import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createLogger } from '@keelson/client';
import { defineResource, defineVersions, celRule, toCrd, type Resource } from '@keelson/resource';
import { ConfigMap, CustomResourceDefinition } from '@keelson/resource/kinds';
import { TestEnvironment } from '@keelson/testing';
import { stringify } from 'yaml';
import { z } from 'zod';
import { keelson } from './support/keelson.js';
import { assertRefused, folderOf, write } from './support/project.js';

const common = {
  group: 'check.example.com',
  kind: 'Disk',
  status: z.object({ used: z.int().optional() }),
} as const;
const loose = z.object({ size: z.int(), note: z.string().optional() });
const Disk = defineResource({ ...common, version: 'v1', spec: loose });
const Strict = defineResource({
  ...common,
  version: 'v1',
  spec: z.object({ size: z.int().check(celRule('self != 13', { message: 'is unlucky' })) }),
  status: z.object({ used: z.int().max(5).optional() }),
});
const yamlOf = (resource: Resource) => stringify(toCrd(resource));

describe('keelson check-crds', () => {
  it('names the path and the way out, and accepts what is allowed', async () => {
    const folder = folderOf({ 'old/a.yaml': yamlOf(Disk), 'new.yaml': yamlOf(Strict) });
    const line = 'check-crds new.yaml --against old';
    await assertRefused(
      folder,
      line,
      /^disks.check.example.com v1 spec.note: the field was removed \[field-removed\]\n {2}The server drops.*new version[^]*error: 3 of/m,
    );
    await assertRefused(folder, `${line} --allow rule --allow bound`, /error: 1 of/);
    assert.match(
      await keelson(folder, `${line} --allow rule bound field-removed`),
      /No other breaking change in 1 CRD/,
    );
    await assertRefused(folder, `${line} --allow rules`, /names no check. There are: crd-removed/);
    assert.match(await keelson(folder, 'check-crds old --against old/a.yaml'), /^No breaking change/);
  });

  it('reads a git ref, from any folder, and leaves the repository as it was', async () => {
    const folder = folderOf({ 'README.md': '' });
    const git = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
        cwd: folder,
        stdio: 'pipe',
      });
    const commit = () => [git('add', '-A'), git('commit', '-m', 'a')];
    git('init');
    commit();
    write(folder, { 'sub/all/kustomization.yaml': 'resources: [../a.yaml]', 'sub/a.yaml': yamlOf(Disk) });
    commit();
    write(folder, { 'sub/a.yaml': yamlOf(Strict) });
    await assertRefused(folder, 'check-crds sub/all --against HEAD', /spec.note: the field was removed/);
    await assertRefused(
      `${folder}/sub`,
      'check-crds a.yaml --against HEAD',
      /spec.note: the field was removed/,
    );
    assert.match(
      await keelson(folder, 'check-crds sub/all --against HEAD~1'),
      /does not exist at HEAD~1[^]*No breaking/,
    );
    for (const ref of ['nothing', '--help'])
      await assertRefused(folder, `check-crds sub/all --against=${ref}`, /no file, no folder and no git ref/);
  });

  describe('with a cluster', () => {
    let env: TestEnvironment;
    before(async () => {
      env = await TestEnvironment.start({ crds: [Disk], log: createLogger('error') });
      const specs = {
        fine: { size: 1 },
        unlucky: { size: 13 },
        noted: { size: 1, note: 'a' },
        full: { size: 1 },
      };
      for (const [name, spec] of Object.entries(specs))
        await env.client.apply(Disk.make({ metadata: { name }, spec }));
      await env.client
        .status()
        .apply(Disk.make({ metadata: { name: 'full' }, spec: { size: 1 }, status: { used: 9 } }));
    });
    after(() => env.stop());
    const check = () => `check-crds a.yaml --against cluster --kubeconfig ${env.kubeconfig}`;

    it("takes the server's defaults for no change", async () => {
      assert.match(await keelson(folderOf({ 'a.yaml': yamlOf(Disk) }), check()), /^No breaking change/);
    });

    it('lists the stored objects that would be refused or pruned, even where the change is allowed', async () => {
      await assertRefused(
        folderOf({ 'a.yaml': yamlOf(Strict) }),
        `${check()} --allow rule bound field-removed`,
        /objects:\n {2}Disk default\/full \(v1\): .*status.used.*\n {2}Disk default\/noted .*unknown field "spec.note"\n {2}Disk default\/unlucky .*is unlucky\nerror: 3 of the stored/,
      );
    });

    it('lets a version go once "keelson migrate" has run, which finds the dependents of any kind', async () => {
      const hub = defineResource({ ...common, version: 'v2', spec: loose });
      const old = defineResource({ ...common, version: 'v1', spec: loose, deprecated: true });
      const {
        apiVersion,
        kind,
        metadata: { name, uid },
      } = await env.client.get(Disk, { name: 'fine' });
      await env.client.create(
        ConfigMap.make({ metadata: { name, ownerReferences: [{ apiVersion, kind, name, uid }] } }),
      );
      await env.installCrds([defineVersions({ hub, spokes: [old], storage: 'v2', convert: { v1: 'same' } })]);
      const folder = folderOf({ 'a.yaml': yamlOf(hub) });
      await assertRefused(folder, check(), /v1: objects are stored in this version.*\n.*keelson migrate/);

      const migrate = (crd: string) => `migrate ${crd} --kubeconfig ${env.kubeconfig}`;
      await assertRefused(folder, migrate('disks'), /no CRD named disks/);
      await assertRefused(
        folder,
        migrate('disks.check.example.com --dependents configmaps job'),
        /--dependents has job,/,
      );
      assert.match(
        await keelson(folder, migrate('disks.check.example.com')),
        /as v2 alone. Objects written: 4. Dependents updated: 1/,
      );
      assert.equal(
        (await env.client.get(ConfigMap, { name })).metadata.ownerReferences![0]!.apiVersion,
        hub.apiVersion,
      );
      await keelson(folder, check());
      await env.installCrds([hub]);
      assert.deepEqual(
        (await env.client.get(CustomResourceDefinition, { name: 'disks.check.example.com' })).status!
          .storedVersions,
        ['v2'],
      );
    });
  });
});
