import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestEnvironment } from '@keelson/testing';
import { crdOf, Ferry, keelsonImport, save, scratch } from './support.js';

describe('keelson import', () => {
  const folderNamed = scratch();
  const ferryIn = (output: string) => join(output, 'example.com', 'v1', 'ferry.ts');
  const read = (path: string) => readFileSync(path, 'utf8');

  it('writes a file for each served version', async () => {
    const output = folderNamed('versions');
    const [v1] = Ferry.spec.versions;
    const versions = [v1!, { ...v1!, name: 'v2' }, { ...v1!, name: 'v3', served: false }];
    const printed = await keelsonImport(
      save(output, { ...Ferry, spec: { ...Ferry.spec, versions } }),
      '-o',
      output,
    );

    const v2 = join(output, 'example.com', 'v2', 'ferry.ts');
    assert.deepEqual(printed, [`Wrote ${ferryIn(output)}`, `Wrote ${v2}`]);
    assert.match(
      read(v2),
      /apiVersion: 'example.com\/v2',\n.*\n {2}plural: 'ferrys',\n {2}scope: 'Namespaced'/,
    );
    assert.match(read(v2), /\/\*\* Where it sails\. \*\/\n {2}route: string;/);
  });

  it("warns that a kustomization's patches are not applied", async () => {
    const folder = folderNamed('patched');
    save(folder, Ferry);
    writeFileSync(
      join(folder, 'kustomization.yaml'),
      'resources: [crds.json]\npatchesJson6902: []\npatches:\n- path: a.yaml\n',
    );
    const printed = await keelsonImport(folder, '-o', folder);
    assert.match(
      printed[0]!,
      /^Warning: .*kustomization.yaml:3.*"patches" is not applied.*kubectl kustomize/,
    );
    assert.equal(printed.length, 2);
  });

  it('replaces a file of its own', async () => {
    const output = folderNamed('again');
    await keelsonImport(save(output, crdOf('Ferry')), '-o', output);
    await keelsonImport(save(output, Ferry), '-o', output);
    assert.match(read(ferryIn(output)), /route: string/);
  });

  it("refuses someone else's file before it writes any, unless forced", async () => {
    const output = folderNamed('existing');
    const folder = folderNamed('existing/example.com/v1');
    writeFileSync(ferryIn(output), 'mine');
    const args = [save(output, crdOf('Dock'), Ferry), '-o', output];

    await assert.rejects(keelsonImport(...args), /ferry\.ts exists.*--force/);
    assert.deepEqual([readdirSync(folder), read(ferryIn(output))], [['ferry.ts'], 'mine']);
    await keelsonImport(...args, '--force');
    assert.match(read(ferryIn(output)), /route: string/);
  });

  it('replaces a link, and leaves the file behind it', async () => {
    const output = folderNamed('link');
    mkdirSync(join(output, 'example.com', 'v1'), { recursive: true });
    writeFileSync(join(output, 'mine'), 'mine');
    symlinkSync(join(output, 'mine'), ferryIn(output));
    await keelsonImport(save(output, Ferry), '-o', output, '--force');
    assert.equal(read(join(output, 'mine')), 'mine');
  });

  it('writes nothing when one input is bad', async () => {
    const folder = folderNamed('bad');
    const output = join(folder, 'out');
    const refuses = (message: RegExp, ...args: string[]) =>
      assert.rejects(keelsonImport(...args, '-o', output), message);
    writeFileSync(join(folder, 'broken.yaml'), 'a: 1\nb: [');

    await refuses(/broken\.yaml:2: /, save(folder, Ferry), join(folder, 'broken.yaml'));
    await refuses(/"kind" is "\.\.\/Up"/, save(folder, Ferry, crdOf('../Up')));
    await refuses(
      /written twice/,
      save(folder, Ferry, { ...Ferry, metadata: { name: 'boats.example.com' } }),
    );
    await refuses(/Add --from-cluster/, save(folder, Ferry), '--context', 'a');
    assert.equal(existsSync(output), false);
  });

  describe('--from-cluster', () => {
    let env: TestEnvironment;
    before(async () => (env = await TestEnvironment.start({ crds: [Ferry] })));
    after(() => env.stop());
    const fromCluster = (output: string, ...args: string[]) =>
      keelsonImport('--from-cluster', '--kubeconfig', env.kubeconfig, '-o', output, ...args);

    it('writes what the file gives', async () => {
      const [live, saved] = [folderNamed('live'), folderNamed('saved')];
      await fromCluster(live, 'ferrys.example.com');
      await keelsonImport(save(saved, Ferry), '-o', saved);
      assert.equal(read(ferryIn(live)), read(ferryIn(saved)));
    });

    it('names a CRD or a context that is not there', async () => {
      const output = folderNamed('absent');
      await assert.rejects(
        fromCluster(output, 'ferrys.example.com', 'a.example.com'),
        /no CRD named a\.example/,
      );
      await assert.rejects(fromCluster(output, 'Ferry'), /"Ferry" is not a CRD's name/);
      await assert.rejects(fromCluster(output, 'ferrys.example.com', '--context', 'elsewhere'), /elsewhere/);
      assert.deepEqual(readdirSync(output), []);
    });
  });
});
