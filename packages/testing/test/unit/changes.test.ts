import assert from 'node:assert/strict';
import { embedded, quantitySchema } from '@keelson/resource';
import { z } from 'zod';
import { applyChange, formatChange, listChanges } from '../../src/explore/changes.js';
import { findStandIn } from '../../src/explore/stand-ins.js';

const list = (shape: z.ZodRawShape, sample: object, fixed: string[] = []) =>
  listChanges(z.object(shape), sample, fixed, { resolve: findStandIn }).filter(({ restores }) => !restores);
const describeAll = (...given: Parameters<typeof list>) =>
  list(...given)
    .map(formatChange)
    .join('; ')
    .replaceAll('spec.', '');

describe('the changes that explore makes', () => {
  it('are the bounds, each value of an enum, and an optional field set or removed', () => {
    assert.equal(describeAll({ n: z.int().gt(4).max(9) }, { n: 6 }), 'n = 5; n = 9');
    assert.equal(
      describeAll({ s: z.string().min(1).max(3).optional() }, { s: 'a' }),
      's = "b"; s = "x"; s = "xxx"; s removed',
    );
    assert.equal(
      describeAll({ e: z.enum(['a', 'b', 'c']).nullable() }, { e: 'a' }),
      'e = "b"; e = "c"; e = null',
    );
    assert.match(describeAll({ q: quantitySchema.describe('size') }, { q: '1Gi' }), /^q = "2Gi"/);
    assert.match(describeAll({ p: z.string().regex(/^v\d$/) }, { p: 'v1' }), /^p = "v\d"/);
  });

  it('are each branch of a union, and the fields of the present one', () => {
    const source = z.discriminatedUnion('type', [
      z.object({ type: z.literal('git'), deep: z.boolean() }),
      z.object({ type: z.literal('url') }),
    ]);
    assert.equal(
      describeAll({ source }, { source: { type: 'git', deep: true } }),
      'source.deep = false; source = {"type":"git","deep":false}; source = {"type":"url"}',
    );
  });

  it('grow and shrink lists and records', () => {
    const users = z.array(z.object({ name: z.enum(['a', 'b']) }));
    assert.equal(
      describeAll({ users }, { users: [{ name: 'a' }] }),
      'users[0].name = "b"; users = []; users = [{"name":"a"},{"name":"b"}]',
    );
    assert.equal(
      describeAll({ r: z.record(z.string(), z.literal(1)) }, { r: { a: 1 } }),
      'r = {}; r = {"a":1,"b":1}',
    );
  });

  it('make the absent parents of a field, and leave fixed fields alone', () => {
    const shape = {
      tls: z.object({ name: z.literal('a'), strict: z.literal(true).optional() }).optional(),
    };
    assert.deepEqual(
      list(shape, {}).map((change) => applyChange({}, change)),
      [{ tls: { name: 'a' } }, { tls: { name: 'a', strict: true } }, { tls: { name: 'a' } }],
    );
    assert.equal(describeAll(shape, { tls: { name: 'a' } }, ['spec.tls.name']), 'tls.strict = true');
  });

  it('are not undone by removing a field that its embedded type needs', () => {
    const schema = z.object({ pod: embedded('PodSpec', { partial: true }).optional() });
    const undoing = listChanges(schema, {}, [], { resolve: findStandIn }).filter(({ restores }) => restores);
    assert.ok(undoing.map(formatChange).includes('spec.pod.containers[0].image = "example.com/extra:1"'));
  });

  it('keep the format of a free string', () => {
    assert.match(
      describeAll({ image: z.string() }, { image: 'app:1.9' }),
      /^image = "app:1.10"; image = "a"/,
    );
  });

  it('go into an embedded type, and name one for which no value is known', () => {
    const pod = { containers: [{ name: 'main', image: 'app' }] };
    const changes = describeAll({ pod: embedded('PodSpec').describe('the pod') }, { pod });
    assert.match(changes, /pod.containers\[0\].resources.limits = .*pod.tolerations = \[{"key"/);
    assert.doesNotMatch(changes, /containers\[0\].name/);

    const fields: string[] = [];
    const schema = z.object({ disk: embedded('NFSVolumeSource').optional() });
    listChanges(schema, {}, [], { resolve: findStandIn, onNoValue: (field) => fields.push(field) });
    assert.deepEqual(fields, ['spec.disk']);
  });
});
