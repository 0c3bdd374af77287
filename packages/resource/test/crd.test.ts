import assert from 'node:assert/strict';
import * as z from 'zod';
import * as mini from 'zod/mini';
import { conditionsSchema, defineResource, toCrd, withCondition, type ObjectOf } from '../src/index.js';
import { apply, install } from './support/server.js';

const names = { group: 'crd.example.com', version: 'v1' } as const;

const Website = defineResource({
  ...names,
  kind: 'Website',
  spec: z.object({ html: z.string().describe('The page.'), replicas: z.int32().min(0).default(1) }),
  status: z.object({ ready: z.boolean().optional(), conditions: conditionsSchema }),
});
type Website = ObjectOf<typeof Website>;

const rootOf = (crd: ReturnType<typeof toCrd>) => crd.spec.versions[0]!.schema!.openAPIV3Schema!;

describe('toCrd', () => {
  it('names the resource and turns /status on', () => {
    const { metadata, spec } = toCrd(Website);
    const { schema, ...version } = spec.versions[0]!;
    assert.deepEqual(metadata, { name: 'websites.crd.example.com' });
    assert.deepEqual(spec.names, {
      kind: 'Website',
      listKind: 'WebsiteList',
      plural: 'websites',
      singular: 'website',
    });
    assert.deepEqual(version, { name: 'v1', served: true, storage: true, subresources: { status: {} } });
  });

  it('writes descriptions and defaults', () => {
    assert.deepEqual(rootOf(toCrd(Website)).properties?.spec, {
      type: 'object',
      required: ['html'],
      properties: {
        html: { type: 'string', description: 'The page.' },
        replicas: { type: 'integer', format: 'int32', minimum: 0, maximum: 2 ** 31 - 1, default: 1 },
      },
    });
  });

  it("returns plain JSON that is the caller's to change", () => {
    const crd = toCrd(Website);
    const before: unknown = JSON.parse(JSON.stringify(crd));
    assert.deepEqual(crd, before);
    rootOf(crd).properties!.status!.properties!.conditions!['x-kubernetes-list-map-keys']!.push('reason');
    assert.deepEqual(toCrd(Website), before);
  });

  it('takes zod/mini schemas, and one schema used twice', () => {
    const text = mini.string().check(mini.minLength(1), mini.describe('Text.'));
    const crd = toCrd(defineResource({ ...names, kind: 'Mini', spec: mini.object({ a: text, b: text }) }));
    const expected = { type: 'string', minLength: 1, description: 'Text.' };
    assert.deepEqual(rootOf(crd).properties?.spec?.properties, { a: expected, b: expected });
  });
});

describe('a generated CRD on a real server', () => {
  let websites: string;
  before(async () => (websites = await install(Website)));

  async function create(name: string) {
    const site = Website.make({ metadata: { name }, spec: { html: 'hi' } });
    const { body: stored } = await apply<Website>(`${websites}/${name}`, site);
    const applyStatus = (status: Website['status'], manager?: string) =>
      apply<Website>(`${websites}/${name}/status`, { ...site, status }, manager);
    return { stored, applyStatus };
  }

  it('fills in defaults', async () => {
    const { stored } = await create('defaults');
    assert.deepEqual([stored.spec, stored.status], [{ html: 'hi', replicas: 1 }, {}]);
  });

  it('requires a spec that has required fields', async () => {
    const { spec, ...bare } = Website.make({ metadata: { name: 'bare' }, spec: { html: '' } });
    assert.match((await apply(`${websites}/bare`, bare)).body.message!, /spec: Required value/);
  });

  it('lets an apply remove the last status field', async () => {
    const { applyStatus } = await create('emptied');
    assert.deepEqual((await applyStatus({ ready: true })).body.status, { ready: true });
    assert.deepEqual((await applyStatus({})).body.status, {});
  });

  it('keeps the conditions of two field managers, and takes a message that was cut', async () => {
    const { applyStatus } = await create('conditions');
    const condition = { status: 'True', reason: 'Done', message: '😀'.repeat(40_000) } as const;
    await applyStatus({ conditions: withCondition([], { ...condition, type: 'A' }) }, 'one');
    const { body } = await applyStatus(
      { conditions: withCondition([], { ...condition, type: 'example.com/B' }) },
      'two',
    );
    assert.deepEqual(
      body.status?.conditions?.map(({ type }) => type),
      ['A', 'example.com/B'],
    );
  });

  it('defaults a spec that may be empty, to what zod makes of it', async () => {
    const spec = z.object({
      size: z.int().default(3),
      tags: z.array(z.string()).default(() => ['a']),
      tls: z.object({ enabled: z.boolean().default(true) }).prefault({}),
      absent: z.object({ port: z.int().default(80) }).optional(),
    });
    const status = z.object({ phase: z.string() });
    const Policy = defineResource({ ...names, kind: 'Policy', scope: 'Cluster', spec, status });
    const draft = Policy.make({ metadata: { name: 'a' } });
    const { body } = await apply<ObjectOf<typeof Policy>>(`${await install(Policy)}/a`, draft);
    assert.deepEqual([body.spec, body.status], [spec.parse({}), undefined]);
    assert.deepEqual(Policy.validate(draft), []);
  });

  it('serves a resource with neither spec nor status', async () => {
    const Marker = defineResource({ ...names, kind: 'Marker' });
    const { code } = await apply(`${await install(Marker)}/a`, Marker.make({ metadata: { name: 'a' } }));
    assert.equal(code, 201);
    assert.equal(toCrd(Marker).spec.versions[0]?.subresources, undefined);
  });

  it('enforces CEL rules from meta(), and defaults no spec that they might refuse', async () => {
    const spec = z
      .object({ a: z.int().optional(), b: z.int().optional() })
      .meta({ 'x-kubernetes-validations': [{ rule: 'has(self.a) != has(self.b)', message: 'give a or b' }] });
    const Choice = defineResource({ ...names, kind: 'Choice', spec });
    const path = `${await install(Choice)}/a`;
    const metadata = { name: 'a' };
    assert.match((await apply(path, Choice.make({ metadata }))).body.message!, /spec: Required value/);
    assert.match((await apply(path, Choice.make({ metadata, spec: {} }))).body.message!, /give a or b/);
    assert.equal((await apply(path, Choice.make({ metadata, spec: { a: 1 } }))).code, 201);
  });
});
