import assert from 'node:assert/strict';
import * as z from 'zod';
import {
  atomic,
  celRule,
  defineResource,
  immutable,
  listMap,
  listSet,
  quantitySchema,
  toCrd,
} from '../src/index.js';
import { apply, install } from './support/server.js';

const names = { group: 'rules.example.com', version: 'v1' } as const;
const fixed = z.string().max(64).check(immutable());
const range = z.object({ min: z.int(), max: z.int() });

const Disk = defineResource({
  ...names,
  kind: 'Disk',
  spec: z.object({
    zone: z.string().default('a').check(immutable()),
    class: fixed.optional(),
    claim: z
      .string()
      .optional()
      .check(immutable({ onceSet: true })),
    namespace: z.object({ 'a.b': fixed.nullable(), note: z.string().optional() }).optional(),
    open: z.looseObject({}).check(immutable()).optional(),
    size: quantitySchema.check(immutable()).optional(),
    mounts: z
      .array(z.object({ name: z.string(), path: fixed.optional() }))
      .max(8)
      .check(listMap('name'))
      .optional(),
    range: range
      .check(celRule('self.min <= self.max', { message: 'exceeds "max"', fieldPath: '.min' }))
      .check(celRule('self.max >= oldSelf.max', 'may only grow'))
      .extend({ step: z.int().optional() })
      .optional(),
    source: z
      .discriminatedUnion('type', [
        z.object({ type: z.literal('empty') }),
        range.extend({ type: z.literal('slice') }).check(celRule('self.min < self.max // not empty')),
      ])
      .optional(),
    tags: z.array(z.string()).check(listSet()).optional(),
    selector: z.record(z.string(), z.string()).check(atomic()).optional(),
  }),
  status: z.object({ id: fixed.optional() }),
});

type Change = [name: string, before: object, after: object, refusal?: RegExp];

const changes: Change[] = [
  ['a change to an immutable field', {}, { zone: 'b' }, /spec\.zone: .*is immutable/],
  ['adding one', {}, { class: 'a' }, /spec\.class: .*cannot be added or removed/],
  ['removing one', { class: 'a' }, {}, /spec\.class: .*cannot be added or removed/],
  ['keeping one', { class: 'a' }, { class: 'a', tags: ['a'] }],
  ['setting one once', {}, { claim: 'a' }],
  ['setting it twice', { claim: 'a' }, { claim: 'b' }, /spec\.claim: .*is immutable/],
  ['unsetting it', { claim: 'a' }, {}, /spec\.claim: .*cannot be removed/],
  ['removing its parent', { namespace: { 'a.b': 'a' } }, {}, /spec\.namespace.*a\.b.*removed/],
  ['making it null', { namespace: { 'a.b': 'a' } }, { namespace: { 'a.b': null } }, /immutable/],
  ['a change beside it', { namespace: { 'a.b': 'a' } }, { namespace: { 'a.b': 'a', note: 'a' } }],
  ['a change in an open object', { open: { a: 1 } }, { open: { a: 2 } }, /spec\.open: .*is immutable/],
  ['a change to a quantity', { size: '1Gi' }, { size: 1 }, /spec\.size: .*is immutable/],
  [
    'a change in an item',
    { mounts: [{ name: 'a' }] },
    { mounts: [{ name: 'a', path: 'a' }] },
    /mounts\[0\]\.path/,
  ],
  ['replacing an item', { mounts: [{ name: 'a', path: 'a' }] }, { mounts: [{ name: 'b', path: 'b' }] }],
  ['breaking a rule', {}, { range: { min: 2, max: 1 } }, /spec\.range\.min: .*exceeds "max"/],
  ['breaking a second rule', { range: { min: 0, max: 2 } }, { range: { min: 0, max: 1 } }, /may only grow/],
  [
    'a missing field of a variant',
    {},
    { source: { type: 'slice', min: 1 } },
    /source\.max: Required value: must be set when type is "slice"/,
  ],
  ['a field of another variant', {}, { source: { type: 'empty', min: 1 } }, /source\.min: Forbidden/],
  [
    "breaking a variant's rule",
    {},
    { source: { type: 'slice', min: 1, max: 1 } },
    /failed rule: self\.min < self\.max/,
  ],
  ['a switch of variant', { source: { type: 'slice', min: 1, max: 2 } }, { source: { type: 'empty' } }],
];

describe('checks on a real server', () => {
  let disks: string;
  before(async () => (disks = await install(Disk)));
  const write = (name: string, spec: object, manager?: string) =>
    apply<{ spec: object }>(`${disks}/${name}`, Disk.make({ metadata: { name }, spec }), manager);

  for (const [position, [name, first, second, refusal]] of changes.entries()) {
    it(`${refusal ? 'refuse' : 'allow'} ${name}`, async () => {
      const created = await write(`disk-${position}`, first);
      assert.equal(created.code, 201, created.body.message);
      const { code, body } = await write(`disk-${position}`, second);
      assert.equal(code, refusal ? 422 : 200, body.message);
      if (refusal) assert.match(body.message!, refusal);
    });
  }

  it('let an immutable status field be set once', async () => {
    await write('status', {});
    const codes = [];
    for (const status of [{ id: 'a' }, { id: 'b' }, {}]) {
      codes.push(
        (await apply(`${disks}/status/status`, Disk.make({ metadata: { name: 'status' }, status }))).code,
      );
    }
    assert.deepEqual(codes, [200, 422, 422]);
  });

  it('merge keyed lists and sets between field managers, but not what is atomic', async () => {
    const part = (name: string) => ({ mounts: [{ name }], tags: [name] });
    const first = await write('shared', { ...part('a'), selector: { a: 'a' } }, 'one');
    assert.equal(first.code, 201, first.body.message);
    assert.deepEqual((await write('shared', part('b'), 'two')).body.spec, {
      zone: 'a',
      mounts: [{ name: 'a' }, { name: 'b' }],
      tags: ['a', 'b'],
      selector: { a: 'a' },
    });
    assert.equal((await write('shared', { selector: { b: 'b' } }, 'two')).code, 409);
  });

  it('guard an immutable field of an optional spec', async () => {
    const Seal = defineResource({ ...names, kind: 'Seal', spec: z.object({ key: fixed }).optional() });
    const path = `${await install(Seal)}/a`;
    await apply(path, Seal.make({ metadata: { name: 'a' }, spec: { key: 'a' } }));
    const { body } = await apply(path, Seal.make({ metadata: { name: 'a' } }));
    assert.match(body.message!, /spec\.key: .*added or removed/);
  });
});

describe('checks', () => {
  it('give one CRD before and after default() and describe()', () => {
    const list = z.array(z.object({ name: z.string() }));
    const crdOf = (field: z.ZodType) =>
      toCrd(defineResource({ ...names, kind: 'Order', spec: z.object({ field }) }));
    const expected = crdOf(list.check(listMap('name'), immutable()).describe('A.').default([]));
    assert.deepEqual(crdOf(list.default([]).describe('A.').check(immutable(), listMap('name'))), expected);
    assert.deepEqual(
      crdOf(list.describe('A.').check(immutable()).optional().check(listMap('name')).default([])),
      expected,
    );
    assert.match(JSON.stringify(expected), /"A\.".*self == oldSelf/);
  });

  it('name the item that repeats a key, after defaults', () => {
    const ports = z.array(z.object({ port: z.int().default(80) })).check(listMap('port'));
    const issues = ports
      .safeParse([{ port: 80 }, {}])
      .error?.issues.map(({ path, message }) => [path, message]);
    assert.deepEqual(issues, [[[1], 'Duplicate value: {"port":80}']]);
  });
});
