import assert from 'node:assert/strict';
import * as z from 'zod';
import {
  atomic,
  celRule,
  defineResource,
  immutable,
  listMap,
  listSet,
  toCrd,
  type Resource,
} from '../../src/index.js';
import { Pod } from '../../src/kinds/index.js';

const names = { group: 'example.com', version: 'v1', kind: 'Widget' };
const tree: z.ZodType = z.lazy(() => z.array(tree));
const endless = (): z.ZodType => z.lazy(() => endless());
let counter = 0;
const variants = (a: z.ZodRawShape, b: z.ZodRawShape = {}) =>
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('a'), ...a }),
    z.object({ type: z.literal('b'), ...b }),
  ]);
const keyed = (item: z.ZodRawShape) => z.array(z.object(item)).check(listMap('key'));
const tagged = z.object({ type: z.literal('a') });

const cases: [string, z.ZodType, RegExp][] = [
  ['a refinement of a string', z.string().refine(Boolean), /a refinement\. .*CEL rule/],
  ['a refinement of a number', z.int().refine(Boolean), /a refinement/],
  ['a refinement of an object', z.object({}).superRefine(() => undefined), /a refinement/],
  ['a refinement of an array', z.array(z.int()).refine(Boolean), /a refinement/],
  ['a refinement of a wrapper', z.string().optional().refine(Boolean), /a refinement/],
  ['a refinement of open values', z.record(z.string(), z.unknown().refine(Boolean)), /a refinement/],
  ['a transform', z.string().transform(Number), /a transform.*reconciler/],
  ['trim()', z.string().trim(), /changes the value/],
  ['coercion', z.coerce.number(), /z\.coerce/],
  ['catch()', z.string().catch(''), /catch\(\)\. Use default/],
  ['a tuple', z.tuple([z.int()]), /a tuple\. Use z\.object/],
  ['a Date', z.date(), /z\.iso\.datetime/],
  ['a custom type', z.custom(), /z\.custom\(\)/],
  ['an intersection', z.object({}).and(z.object({})), /extend\(\)/],
  ['a union of objects', z.union([z.object({}), z.object({ a: z.int() })]), /this union/],
  ['a union of floats and strings', z.union([z.number(), z.string()]), /this union/],
  ['mixed literals', z.literal(['a', 1]), /this set of values/],
  ['whole and fractional literals', z.literal([1, 1.5]), /whole numbers and fractions/],
  ['recursion', tree, /a recursive schema.*z\.unknown/],
  ['recursion through a function', endless(), /a recursive schema/],
  ['a lookahead', z.hostname(), /lookahead/],
  ['a lookbehind', z.string().regex(/(?<!a)b/), /lookbehind/],
  ['a back-reference', z.string().regex(/(a)\1/), /back-reference/],
  ['a long repetition', z.string().regex(/a{1,1001}/), /over 1000 repetitions/],
  ['a sticky pattern', z.string().regex(/a/y), /the flags/],
  ['an unknown Unicode property', z.string().regex(/\p{Emoji}/u), /\\p\{Emoji\}/],
  ['a format that is checked by code', z.jwt(), /the string format "jwt"/],
  ['a custom format', z.stringFormat('url', Boolean), /the string format "url"/],
  ['URL options', z.httpUrl(), /the options of a URL/],
  ['a fractional divisor', z.number().multipleOf(0.1), /multipleOf/],
  ['checked record keys', z.record(z.string().min(1), z.int()), /record key/],
  ['a typed catchall', z.object({ a: z.int() }).catchall(z.int()), /z\.record\(\) field/],
  ['an invalid default', z.int().min(1).default(0), /the invalid default 0/],
  ['a changing default', z.int().default(() => counter++), /changes from call to call/],
  ['a null default', z.int().nullable().default(null), /the default null/],
  ['variants that differ on a field', variants({ x: z.int() }, { x: z.string() }), /"x" different schemas/],
  ['a default in one variant', variants({ x: z.int().default(1) }), /"x" in only some variants/],
  ['an optional discriminator', variants({ type: z.literal('a').optional() }), /discriminator "type"/],
  ['a loose variant', z.discriminatedUnion('type', [tagged.loose()]), /a loose object/],
  ['an immutable variant', z.discriminatedUnion('type', [tagged.check(immutable())]), /on one variant/],
  ['an immutable branch', z.union([z.literal('a').check(immutable()), z.literal('b')]), /this union/],
  ['a missing list key', keyed({ name: z.string() }), /"key", which the items lack\. Use one of name/],
  ['an optional list key', keyed({ key: z.string().optional() }), /optional list key "key"/],
  ['an object as a list key', keyed({ key: z.object({}) }), /Use a string, a number/],
  ['a set with nulls', z.array(z.int().nullable()).check(listSet()), /may be null/],
  ['a set of objects', z.array(z.object({})).check(listSet()), /a set of objects.*listMap/],
  ['two list types', z.array(z.int()).check(listSet(), atomic()), /two ways to merge/],
  ['a rule on open values', z.record(z.string(), z.unknown().check(celRule('true'))), /unknown type/],
  ['a message of two lines', z.int().check(celRule('true', 'a\nb')), /several lines/],
  ['an immutable field in a plain list', z.int().check(immutable()), /no keys.*listMap/],
  ['oldSelf in a plain list', z.int().check(celRule('self >= oldSelf')), /no keys.*listMap/],
  ['a misspelt extension', z.string().meta({ 'x-kubernetes-validation': [] }), /"x-kubernetes-validation"/],
];

describe('toCrd refuses', () => {
  for (const [name, field, message] of cases) {
    it(`${name}, by its path`, () => {
      const Widget = defineResource({ ...names, spec: z.object({ parts: z.array(z.object({ field })) }) });
      assert.throws(() => toCrd(Widget), {
        message: /^Widget spec\.parts\[\*\]\.field\S*: a CRD cannot express /,
      });
      assert.throws(() => toCrd(Widget), { message });
    });
  }

  it('a status that is not an object', () => {
    assert.throws(
      () => toCrd(defineResource({ ...names, status: z.string() })),
      /Widget status: .*z\.object/,
    );
  });

  it('a kind that has no schema', () => {
    assert.throws(() => toCrd(Pod as Resource<Pod>), /needs the result of defineResource/);
  });
});
