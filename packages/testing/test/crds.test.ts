import assert from 'node:assert/strict';
import { join } from 'node:path';
import { allow } from '@keelson/controller';
import { defineResource, toCrd } from '@keelson/resource';
import { CustomResourceDefinition, Namespace } from '@keelson/resource/kinds';
import { stringify } from 'yaml';
import { z } from 'zod';
import type { CrdSource } from '../src/index.js';
import { defineThing, folderOf, startOnUsersCluster } from './support/fixtures.js';

const yamlOf = (kind: string) => stringify(toCrd(defineThing(kind)));

/** With no wait in between: `start` has to resolve only once the kinds are served. */
async function assertServes(crds: CrdSource[], kinds: string[]) {
  const { client } = await startOnUsersCluster({ crds });
  // A list, as the server holds back for 2 s each create of a newly installed kind.
  for (const kind of kinds) assert.deepEqual(await client.list(defineThing(kind)), []);
}

describe('crds', () => {
  it('takes resources and CRD objects', async () => {
    await assertServes([defineThing('Anchor'), toCrd(defineThing('Boom'))], ['Anchor', 'Boom']);
  });

  it('takes a file of several documents, and skips those of other kinds', async () => {
    const text = [yamlOf('Cleat'), 'kind: Kustomization\n', '', yamlOf('Davit')].join('---\n');
    await assertServes([join(folderOf({ 'all.yaml': text }), 'all.yaml')], ['Cleat', 'Davit']);
  });

  it('takes the bounds of an int64, as kubectl does', async () => {
    const bounds =
      '"type":"object","properties":{"n":{"type":"integer","minimum":-9223372036854775808,"maximum":9223372036854775807}}';
    const text = JSON.stringify(toCrd(defineThing('Keel'))).replace(
      '"metadata":{"type":"object"}',
      `"big":{${bounds}}`,
    );
    assert.match(text, /775807/);
    await assertServes([join(folderOf({ 'big.json': text }), 'big.json')], ['Keel']);
  });

  it('takes the YAML and JSON files of a folder', async () => {
    const folder = folderOf({
      'a.yaml': yamlOf('Ensign'),
      'b.yml': yamlOf('Fender'),
      'c.json': JSON.stringify(toCrd(defineThing('Galley'))),
      'README.md': '{ not: [ yaml',
    });
    await assertServes([folder], ['Ensign', 'Fender', 'Galley']);
  });

  it('updates a CRD that is there already', async () => {
    const crd = toCrd(defineThing('Hull'));
    const env = await startOnUsersCluster({ crds: [crd] });
    await env.installCrds([
      { ...crd, spec: { ...crd.spec, names: { ...crd.spec.names, shortNames: ['hl'] } } },
    ]);

    const stored = await env.client.get(CustomResourceDefinition, { name: 'hulls.testing.example.com' });
    assert.deepEqual(stored.spec.names.shortNames, ['hl']);
    assert.deepEqual(stored.status?.acceptedNames, stored.spec.names);
  });

  it('writes nothing to a CRD that is as it should be', async () => {
    const env = await startOnUsersCluster({ crds: [defineThing('Inlet')] });
    const read = () => env.client.get(CustomResourceDefinition, { name: 'inlets.testing.example.com' });
    const before = await read();
    await env.installCrds([defineThing('Inlet')]);
    assert.equal((await read()).metadata.resourceVersion, before.metadata.resourceVersion);
  });

  it("updates a CRD for a user who may not write the CRD's status", async () => {
    const crd = toCrd(defineThing('Lanyard'));
    const env = await startOnUsersCluster({ crds: [crd] });
    const { kubeconfig } = await env.createUser([
      allow(CustomResourceDefinition, ['get', 'patch']),
      allow(Namespace, ['get']),
      allow(defineThing('Lanyard'), ['get']),
    ]);
    const names = { ...crd.spec.names, shortNames: ['ly'] };
    await startOnUsersCluster({ kubeconfig, crds: [{ ...crd, spec: { ...crd.spec, names } }] });

    const stored = await env.client.get(CustomResourceDefinition, { name: 'lanyards.testing.example.com' });
    assert.deepEqual(stored.spec.names.shortNames, ['ly']);
  });

  it('takes a CRD that was read from a cluster', async () => {
    const env = await startOnUsersCluster({ crds: [defineThing('Jib')] });
    const exported = await env.client.get(CustomResourceDefinition, { name: 'jibs.testing.example.com' });
    await assertServes([exported], ['Jib']);
  });

  describe('with bad input', () => {
    const refuses = (crds: unknown, message: RegExp) =>
      assert.rejects(startOnUsersCluster({ crds: crds as CrdSource[] }), message);

    it('names a path that does not exist', async () => {
      await refuses([join(folderOf({}), 'absent')], /Cannot read .*absent.*Check the path/);
    });

    it('names a folder with no CRD', async () => {
      await refuses(
        [folderOf({ 'a.yaml': 'kind: Pod' })],
        /keelson-testing-.* holds no CustomResourceDefinition/,
      );
    });

    it('names a file with broken YAML, even beside a good one', async () => {
      const folder = folderOf({ 'good.yaml': yamlOf('Keel'), 'broken.yaml': 'kind: [Custom' });
      await refuses([folder], /broken\.yaml:1: this is not valid YAML/);
    });

    it('refuses what is not a CRD', async () => {
      for (const entry of [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }, undefined]) {
        await refuses([entry], /crds\[0\] is not a CRD.*defineResource/);
      }
      await refuses('config/crd', /crds is not an array/);
    });

    it('refuses a CRD with no name', async () => {
      await refuses([{ ...toCrd(defineThing('Mast')), metadata: {} }], /CustomResourceDefinition.*name/);
    });

    it('names a misspelt field, which the server would otherwise drop', async () => {
      const crd = toCrd(defineThing('Mast'));
      await refuses([{ ...crd, spec: { ...crd.spec, scoop: 'Cluster' } }], /scoop/);
    });

    it('names a CRD whose kind is taken', async () => {
      await startOnUsersCluster({ crds: [defineThing('Oar')] });
      const rival = defineResource({
        group: 'testing.example.com',
        version: 'v1',
        kind: 'Oar',
        plural: 'paddles',
      });
      await refuses([rival], /paddles\.testing\.example\.com is not established.*already in use/);
    });
  });

  it("installs a CRD of over 256 KiB, and a cluster's export of it", async () => {
    const fields = Array.from({ length: 300 }, (_, position): [string, z.ZodString] => [
      `f${position}`,
      z.string().describe('word '.repeat(200)),
    ]);
    const spec = z.object(Object.fromEntries(fields));
    const Barge = defineResource({ group: 'testing.example.com', version: 'v1', kind: 'Barge', spec });
    const env = await startOnUsersCluster({ crds: [folderOf({ 'crd.yaml': stringify(toCrd(Barge)) })] });
    const key = { name: 'barges.testing.example.com' };
    const stored = await env.client.get(CustomResourceDefinition, key);
    assert.ok(JSON.stringify(stored.spec).length > 256 * 1024);

    stored.spec.names.shortNames = ['bg'];
    stored.metadata.uid = 'of-another-cluster';
    await env.installCrds([folderOf({ 'crd.yaml': stringify(stored) })]);
    assert.deepEqual((await env.client.get(CustomResourceDefinition, key)).spec.names.shortNames, ['bg']);
  });
});
