import assert from 'node:assert/strict';
import { clone } from '@keelson/resource';
import fc from 'fast-check';
import { patchBetween } from '../../src/admission/patch.js';

type Container = Record<string, unknown> | unknown[];
interface Step {
  op: 'add' | 'remove' | 'replace';
  path: string;
  value?: unknown;
}

const isContainer = (value: unknown): value is Container => typeof value === 'object' && value !== null;
const onTheWire = (value: unknown): Container => JSON.parse(JSON.stringify(value)) as Container;
// An assignment to __proto__ would make no field.
const put = (target: object, name: string, value: unknown) =>
  Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });

/** RFC 6902, strictly, and apart from the library that made the patch. */
function applied(before: object, patch = ''): unknown {
  const root = onTheWire(before);
  for (const { op, path, value } of JSON.parse(Buffer.from(patch, 'base64').toString() || '[]') as Step[]) {
    const names = path
      .split('/')
      .slice(1)
      .map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = names.pop()!;
    const parent = names.reduce(
      (at, name) => Object.getOwnPropertyDescriptor(at, name)!.value as Container,
      root,
    );
    assert.ok(op === 'add' || Object.hasOwn(parent, last), `${op} of the absent ${path}`);
    if (Array.isArray(parent)) {
      assert.ok(Number(last) <= parent.length, `${path} is past the end`);
      parent.splice(Number(last), op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]));
    } else if (op === 'remove') Reflect.deleteProperty(parent, last);
    else put(parent, last, value);
  }
  return root;
}

const oddKeys = [
  '',
  '/',
  '~',
  '~0',
  '~1',
  'a/b~c',
  '-',
  '0',
  '01',
  'é😀',
  'length',
  'toJSON',
  '__proto__',
  'constructor',
  'hasOwnProperty',
];
const key = fc.constantFrom(...oddKeys);
const { json, object } = fc.letrec<{ json: unknown; object: object }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1.5, '', 'é'),
    fc.array(tie('json'), { maxLength: 4 }),
    tie('object'),
  ),
  object: fc
    .array(fc.tuple(key, tie('json')), { maxLength: 4 })
    .map((entries) => Object.fromEntries(entries)),
}));
const edits = fc.array(
  fc.record({
    where: fc.nat(),
    position: fc.nat(4),
    name: key,
    removes: fc.boolean(),
    value: fc.option(json, { nil: undefined }),
  }),
  { maxLength: 5 },
);

const containersIn = (value: unknown): Container[] =>
  isContainer(value) ? [value, ...Object.values(value).flatMap(containersIn)] : [];

describe("a mutator's patch", () => {
  const options = { seed: 1, numRuns: 1000 };

  it('turns the input into what the handler left', () => {
    const property = fc.property(object, edits, (before, changes) => {
      const copy = clone(before);
      for (const { where, position, name, removes, value } of changes) {
        const all = containersIn(copy);
        const target = all[where % all.length]!;
        if (Array.isArray(target))
          target.splice(position, removes ? 1 : 0, ...(removes ? [] : [clone(value)]));
        else if (removes) Reflect.deleteProperty(target, Object.keys(target)[position] ?? name);
        else put(target, name, clone(value));
      }
      assert.deepEqual(applied(before, patchBetween(before, copy).patch), onTheWire(copy));
    });
    fc.assert(property, options);
  });

  it('is absent, with its type, where nothing changed', () => {
    fc.assert(
      fc.property(object, (before) => assert.deepEqual(patchBetween(before, clone(before)), {})),
      options,
    );
  });
});
