import assert from 'node:assert/strict';
import fc from 'fast-check';
import * as z from 'zod';
import {
  defineResource,
  embedded,
  intOrStringSchema,
  listMap,
  listSet,
  quantitySchema,
} from '../src/index.js';
import { apply, install } from './support/server.js';

type Case = [schema: z.ZodType, valid: unknown[], invalid: unknown[]];

const port = z.object({ port: z.int(), protocol: z.string() });
const odd = 'a" || true || "\\\n';

const cases: Record<string, Case> = {
  string: [z.string(), ['', 'a'], [1, true, {}]],
  lengths: [z.string().min(1).min(2).max(3), ['ab', '😀😀😀'], ['a', '😀', 'abcd']],
  length: [z.string().length(2), ['ab'], ['a', 'abc']],
  patterns: [z.string().startsWith('a.').endsWith('/z').includes('-'), ['a.-/z'], ['ab-/z', 'a./z', 'a.-z']],
  lowercase: [z.string().lowercase(), ['a1'], ['A']],
  flags: [z.string().regex(/^a.b$/is), ['A\nB'], ['ab']],
  escapes: [z.string().regex(/^(?<word>\u00e9[\u0041-\u0043[:]\ud83d\ude00)$/u), ['éB😀', 'é[😀'], ['éD😀']],
  properties: [z.string().regex(/^\p{Lu}\p{Script=Greek}\u{1F600}$/u), ['Éα😀'], ['éα😀', 'Éa😀']],
  falseLookahead: [z.string().regex(/^[(?=]\(?=[^]$/), ['?(=\n', '(=a'], ['a=a']],
  template: [z.templateLiteral([z.int(), 'Gi']), ['10Gi'], ['Gi', '10Mi']],
  email: [z.email(), ['a.b@example.com'], ['a', 'A <a@example.com>']],
  uuid: [z.uuid(), ['123e4567-e89b-42d3-a456-426614174000'], ['123e4567e89b42d3a456426614174000']],
  url: [z.url(), ['https://example.com/a?b#c', 'mailto:a@example.com'], ['/path', 'example.com', '']],
  ipv4: [z.ipv4(), ['10.0.0.1'], ['10.0.0', '010.0.0.1', '::1']],
  ipv6: [z.ipv6(), ['::1', '::ffff:10.0.0.1'], ['10.0.0.1', ':::']],
  cidrv4: [z.cidrv4(), ['10.0.0.0/8'], ['10.0.0.0/33']],
  cidrv6: [z.cidrv6(), ['fd00::/8'], ['fd00::/129', '10.0.0.0/8']],
  base64: [z.base64(), ['', 'YQ=='], ['YQ', 'Y===']],
  base64url: [z.base64url(), ['YQ', '-_-_'], ['YQ==', 'Y']],
  hex: [z.hex(), ['0aF'], ['g']],
  datetime: [
    z.iso.datetime(),
    ['2024-02-29T01:02:03.456Z'],
    ['2023-02-29T01:02:03Z', '2024-01-01T01:02:03+01:00'],
  ],
  localTime: [z.iso.datetime({ local: true }), ['2024-01-01T01:02'], ['2024-01-01']],
  date: [z.iso.date(), ['2024-01-31'], ['2024-02-30']],
  number: [z.number().gt(0).gte(0).lte(2), [0.5, 2], [0, 2.5, '1']],
  fractions: [z.number().min(0.5).lt(2.5), [0.5, 1, 2, 2.4], [0, 0.4, 2.5, 3]],
  negativeFractions: [z.number().gt(-2.5).max(-0.5), [-0.5, -1, -2, -2.4], [0, -0.4, -2.5, -3]],
  harmlessFractions: [z.number().gt(0.5).max(2.5), [1, 2, 2.5], [0, 0.5, 3]],
  float32: [z.float32(), [1, -1, 0.5], [1e39]],
  fractionList: [z.array(z.number().min(0.5)), [[1]], [[0]]],
  int: [z.int(), [-1, Number.MAX_SAFE_INTEGER], [1.5, '1', 2 ** 53]],
  int32: [z.int32().positive(), [1, 2 ** 31 - 1], [0, 2 ** 31]],
  uint32: [z.uint32(), [0, 2 ** 32 - 1], [-1, 2 ** 32]],
  roundedBounds: [z.number().int().gt(0.5).lt(2.5), [1, 2], [0, 3]],
  multiples: [z.int().multipleOf(2).multipleOf(3), [0, 6], [2, 3]],
  boolean: [z.boolean(), [false], ['true']],
  enum: [z.enum(['a', 'b']), ['a'], ['c', 1]],
  literal: [z.literal([1, 2]), [2], [3, '1']],
  literals: [z.union([z.literal('a'), z.enum(['b']), z.null()]), ['a', 'b', null], ['c']],
  nullable: [z.string().min(1).nullable(), ['a', null], ['']],
  nullableEnum: [z.enum(['a']).nullable(), ['a', null], ['b']],
  intOrString: [z.union([z.string().regex(/^\d+%$/), z.int().min(0)]), [0, '5%'], [-1, '5', 1.5, true]],
  array: [z.array(z.int()).min(1).max(2).readonly(), [[1]], [[], [1, 2, 3], ['a'], [null]]],
  record: [z.record(z.string(), z.int()), [{}, { a: 1 }], [{ a: 'b' }, []]],
  enumRecord: [z.record(z.enum(['a', 'b']), z.int()), [{ a: 1, b: 2 }], [{ a: 1 }]],
  partialRecord: [z.partialRecord(z.enum(['a', 'b']), z.int()), [{ a: 1 }], [{ a: 'x' }, { c: 1 }]],
  openRecord: [z.record(z.string(), z.unknown()), [{ a: { b: [null] } }], ['a']],
  unknown: [z.unknown(), [1, null, { a: { b: 1 } }, ['a']], []],
  object: [z.object({ a: z.int(), b: z.int().optional() }), [{ a: 1 }], [{}, { b: 1 }]],
  strictObject: [z.strictObject({ a: z.int() }), [{ a: 1 }], [{ a: 1, b: 1 }]],
  looseObject: [z.looseObject({ a: z.int() }), [{ a: 1, b: { c: 1 } }], [{ b: 1 }]],
  required: [z.object({ a: z.int().optional() }).required(), [{ a: 1 }], [{}]],
  port: [intOrStringSchema, [80, 'http'], [1.5, 2 ** 31, {}]],
  quantity: [
    quantitySchema,
    [2, '500m', '1.5Gi', '-.5', '1e3', '1E'],
    [0.5, '', '1GB', '1K', 'Gi', '1 Gi', '1e1.5'],
  ],
  listMap: [
    z.array(port).check(listMap('port', 'protocol')),
    [
      [
        { port: 1, protocol: 'a' },
        { port: 1, protocol: 'b' },
      ],
    ],
    [
      [
        { port: 1, protocol: 'a' },
        { port: 1, protocol: 'a' },
      ],
    ],
  ],
  listSet: [z.array(z.string()).nullable().check(listSet()), [['a', 'b'], null], [['a', 'a']]],
  variants: [
    z
      .discriminatedUnion('type', [
        z.strictObject({ type: z.literal('s3'), bucket: z.string().min(1), size: z.int().optional() }),
        z.strictObject({ type: z.enum(['disk', 'tape']), size: z.int() }),
      ])
      .nullable(),
    [{ type: 's3', bucket: 'a' }, { type: 's3', bucket: 'a', size: 1 }, { type: 'tape', size: 1 }, null],
    [
      {},
      { type: 'x' },
      { type: 's3' },
      { type: 's3', bucket: '' },
      { type: 'disk' },
      { type: 'disk', size: 1, bucket: 'a' },
    ],
  ],
  oddVariants: [
    z.discriminatedUnion('x-in', [
      z.strictObject({ 'x-in': z.literal(odd), namespace: z.int(), 'a.b/c__d': z.int() }),
      z.strictObject({ 'x-in': z.literal('b'), 'a b': z.int(), open: z.unknown(), none: z.int().nullable() }),
    ]),
    [
      { 'x-in': odd, namespace: 1, 'a.b/c__d': 1 },
      { 'x-in': 'b', 'a b': 1, open: [], none: null },
    ],
    [
      { 'x-in': odd, namespace: 1 },
      { 'x-in': odd, 'a.b/c__d': 1 },
      { 'x-in': odd, namespace: 1, 'a.b/c__d': 1, open: 1 },
      { 'x-in': 'b', open: [], none: null },
      { 'x-in': 'b', 'a b': 1, open: [] },
    ],
  ],
  nestedVariants: [
    z.array(
      z.discriminatedUnion('on', [
        z.strictObject({ on: z.literal(false) }),
        z.discriminatedUnion('level', [
          z.strictObject({ on: z.literal(true), level: z.literal(1) }),
          z.strictObject({ on: z.literal(true), level: z.literal(2), why: z.string() }),
        ]),
      ]),
    ),
    [[{ on: false }, { on: true, level: 1 }, { on: true, level: 2, why: 'a' }]],
    [[{ on: true }], [{ on: true, level: 2 }], [{ on: false, why: 'a' }]],
  ],
  embedded: [
    embedded('Container'),
    [
      {
        name: 'a',
        resources: { limits: { cpu: 1, memory: '1Gi' } },
        livenessProbe: { tcpSocket: { port: 'a' } },
      },
    ],
    [
      {},
      { name: 'a', resources: { limits: { cpu: 'x' } } },
      { name: 'a', env: [{ name: 'A' }, { name: 'A' }] },
    ],
  ],
  lazy: [z.lazy(() => z.int()), [1], ['a']],
};

/** zod refuses these, but the server does not. */
const disputed: Record<string, Case> = {
  oddUrl: [z.url(), ['http://'], ['a b']],
  oddAddress: [z.cidrv6(), ['fd00::/08'], ['fd00::']],
  oddSpace: [z.string().regex(/^\S.$/), ['\u00a0a', 'a\r', 'a😀'], [' a']],
  oddUnion: [z.union([z.int(), z.string().regex(/^\S$/)]), ['\u00a0'], [' ']],
};

describe('a generated CRD and validate()', () => {
  const all = Object.entries({ ...cases, ...disputed });
  const Sample = defineResource({
    group: 'values.example.com',
    version: 'v1',
    kind: 'Sample',
    spec: z.object(Object.fromEntries(all.map(([name, [schema]]) => [name, schema.optional()]))),
  });
  let path: string;
  before(async () => (path = await install(Sample)));

  it('agree on seeded values', async () => {
    const names = ['quantity', 'listMap', 'listSet', 'variants'];
    const text = fc.string({ unit: fc.constantFrom('1', '0', '.', 'e', 'G', 'i', 'm', '-'), maxLength: 4 });
    const small = fc.constantFrom('a', 'b', '');
    const values = fc.tuple(
      text,
      fc.array(fc.record({ port: fc.nat(1), protocol: small }), { maxLength: 3 }),
      fc.array(small, { maxLength: 3 }),
      fc.record(
        { type: fc.constantFrom('s3', 'disk'), bucket: small, size: fc.nat(1) },
        { requiredKeys: ['type'] },
      ),
    );
    const verdicts = new Set<string>();
    for (const row of fc.sample(values, { seed: 1, numRuns: 30 })) {
      for (const [position, name] of names.entries()) {
        const sample = Sample.make({ metadata: { name: 'a' }, spec: { [name]: row[position] } });
        const { code } = await apply(`${path}/a`, sample, 'test', '&dryRun=All');
        assert.equal(code === 201, Sample.validate(sample).length === 0, JSON.stringify(sample.spec));
        verdicts.add(`${name} ${String(code === 201)}`);
      }
    }
    assert.equal(verdicts.size, names.length * 2);
  });

  for (const [name, [, valid, invalid]] of all) {
    it(`agree on ${name}`, async () => {
      for (const value of [...valid, ...invalid]) {
        const sample = Sample.make({ metadata: { name: 'a' }, spec: { [name]: value } });
        const { code, body } = await apply<typeof sample>(`${path}/a`, sample, 'test', '&dryRun=All');
        assert.deepEqual(
          { value, server: code === 201, validate: Sample.validate(sample).length === 0 },
          { value, server: valid.includes(value), validate: valid.includes(value) },
          code === 201 ? undefined : `${JSON.stringify(value)}: ${body.message!}`,
        );
        if (code === 201) assert.deepEqual(body.spec, sample.spec);
      }
    });
  }
});
