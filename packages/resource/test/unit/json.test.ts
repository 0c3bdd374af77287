import assert from 'node:assert/strict';
import fc from 'fast-check';
import { clone, getField, isEqual, isJsonObject, setField } from '../../src/index.js';

const withProto = (): object => JSON.parse('{"__proto__":{"a":1}}') as object;

describe('clone', () => {
  it('returns equal data', () => {
    const property = fc.property(fc.json(), (text) => {
      const value: unknown = JSON.parse(text);
      assert.deepEqual(clone(value), value);
      assert.ok(isEqual(clone(value), value));
    });
    fc.assert(property, { seed: 6 });
  });

  it('shares nothing with the original', () => {
    const original = { list: [{ a: 1 }] };
    clone(original).list[0]!.a = 2;
    assert.deepEqual(original, { list: [{ a: 1 }] });
  });

  it('turns a Date into its string', () => {
    assert.deepEqual(clone({ at: new Date(0) }), { at: '1970-01-01T00:00:00.000Z' });
  });

  it('keeps __proto__ as a field', () => assert.deepEqual(clone(withProto()), withProto()));
});

describe('isEqual', () => {
  it('ignores key order and undefined fields', () => {
    assert.ok(isEqual({ a: 1, b: [2], c: undefined }, { d: undefined, b: [2], a: 1 }));
  });

  it('tells different data apart, in either order', () => {
    const values = [{}, [], null, undefined, 0, '0', { a: null }, { a: 1 }, [1], [1, 2], [2, 1], withProto()];
    for (const a of values)
      for (const b of values) assert.equal(isEqual(a, b), a === b, JSON.stringify([a, b]));
  });
});

describe('fields', () => {
  it('are read only from an object itself', () => {
    assert.equal(getField({ a: 1 }, 'a'), 1);
    assert.equal(getField({}, 'constructor'), undefined);
    assert.equal(getField([], 'length'), undefined);
    assert.deepEqual([{}, [], null, 'a'].map(isJsonObject), [true, false, false, false]);
  });

  it('may be called __proto__', () => {
    const target = {};
    setField(target, '__proto__', { a: 1 });
    assert.deepEqual(target, withProto());
  });
});
