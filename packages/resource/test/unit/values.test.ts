import assert from 'node:assert/strict';
import fc from 'fast-check';
import { z } from 'zod';
import {
  checksum,
  compareQuantities,
  durationSchema,
  formatDuration,
  formatQuantity,
  matchesSelector,
  parseDuration,
  parseQuantity,
  shortenName,
  sumQuantities,
} from '../../src/index.js';

describe('quantities', () => {
  it('are compared exactly, beyond what a float or an int64 holds', () => {
    for (const [less, more] of [
      ['1G', '1Gi'],
      ['9007199254740992', '9007199254740993'],
      ['1e30', '1000000000000000000000000000000.000000001'],
      ['8Ei', '9Ei'],
      ['-1', '1n'],
      [0.1, '101m'],
    ] as const)
      assert.deepEqual([compareQuantities(less, more), compareQuantities(more, less)], [-1, 1], `${less}`);
    assert.deepEqual([compareQuantities('1Gi', '1024Mi'), compareQuantities('0.1n', '1n')], [0, 0]);
  });

  it('are parsed, summed and formatted', () => {
    assert.deepEqual(
      ['1500m', '1Ki', '-.5', 2, '1E3', '1E'].map(parseQuantity),
      [1.5, 1024, -0.5, 2, 1000, 1e18],
    );
    assert.deepEqual([[], [0, '1Gi', '512Mi'], [0.1, 0.2], ['1Ki', '1m']].map(sumQuantities), [
      '0',
      '1536Mi',
      '300m',
      '1024001m',
    ]);
    assert.deepEqual(['1000E', '1024Ei', '+01.50k'].map(formatQuantity), ['1e21', '1024Ei', '1500']);
  });

  it('refuse what is none, and an exponent that would take for ever', () => {
    for (const bad of ['', '1K', '1 Gi', 'Gi', '.', '1e', '1e999999999', '1'.repeat(1001), NaN, undefined])
      assert.throws(() => parseQuantity(bad as string), /is not a quantity/, String(bad));
  });
});

describe('durations', () => {
  it('are read and written as Go does', () => {
    for (const [text, milliseconds, canonical] of [
      ['0', 0, '0s'],
      ['1h30m', 5_400_000, '1h30m0s'],
      ['-1.5h', -5_400_000, '-1h30m0s'],
      ['+.5s', 500, '500ms'],
      ['10.s', 10_000, '10s'],
      ['1s1m', 61_000, '1m1s'],
      ['1h0.000000001s', 3_600_000.000001, '1h0m0.000000001s'],
      ['1100us', 1.1, '1.1ms'],
      ['1\u03bcs1ns', 0.001001, '1.001\u00b5s'],
      ['1.9ns', 0.000001, '1ns'],
    ] as const)
      assert.deepEqual([parseDuration(text), formatDuration(milliseconds)], [milliseconds, canonical], text);
    fc.assert(
      fc.property(
        fc.integer({ min: -9e12, max: 9e12 }),
        (given) => parseDuration(formatDuration(given)) === given,
      ),
      { seed: 1 },
    );
  });

  it('refuse what Go refuses', () => {
    for (const bad of ['', '3', '1d', '-', 's', '.s', '1h 30m', '1h-1m', '1H', '3000000h', 5, undefined])
      assert.throws(() => parseDuration(bad as string), /is not a duration/, String(bad));
    for (const bad of [NaN, Infinity, 1e13]) assert.throws(() => formatDuration(bad), RangeError);
  });

  it('have a schema that accepts only what can be read', () => {
    const pattern = new RegExp(z.toJSONSchema(durationSchema).pattern!);
    const texts = [
      ...fc.sample(fc.stringMatching(pattern), { seed: 1 }),
      '999999999s'.repeat(6),
      '99999h'.repeat(6),
    ];
    for (const text of texts) assert.ok(parseDuration(text) >= 0);
    assert.deepEqual(
      ['1h30m', '0', '-1s', '1d', '3000000h'].map((text) => durationSchema.safeParse(text).success),
      [true, true, false, false, false],
    );
  });
});

describe('checksum', () => {
  it('is the SHA-256 of sorted JSON, in every release', () => {
    // printf '{"a":[2,1],"b":{"c":"é"}}' | sha256sum
    assert.equal(
      checksum({ b: { d: undefined, c: 'é' }, a: [2, 1] }),
      '0bc5199526fe872c846c4c08ef78052e7c0201ae557dc255e1c3af5a4023e809',
    );
    assert.throws(() => checksum({ a: new Map() }), /takes JSON data/);
    assert.notEqual(checksum({ a: 'b', c: '' }), checksum({ a: '', c: 'b' }));
  });
});

describe('shortenName', () => {
  it('keeps a valid name, and gives the same result in every release', () => {
    // printf 'Web.1' | sha256sum
    assert.deepEqual([shortenName('web-1'), shortenName('Web.1')], ['web-1', 'web-1-44592c90']);
  });

  it('makes valid names that stay apart', () => {
    const property = fc.property(
      fc.string({ size: 'medium' }),
      fc.integer({ min: 10, max: 63 }),
      (name, limit) => {
        const [short, other] = [shortenName(name, limit), shortenName(`${name}a`, limit)];
        assert.match(short, /^[a-z]([a-z0-9-]*[a-z0-9])?$/);
        assert.ok(short.length <= limit && short !== other && shortenName(short, limit) === short);
      },
    );
    fc.assert(property, { seed: 1 });
  });
});

describe('matchesSelector', () => {
  it('takes any form, selects all when it is empty and nothing when it is absent', () => {
    const selectors = [
      'a in (1)',
      { a: '1' },
      {},
      { matchExpressions: [{ key: 'a', operator: 'DoesNotExist' }] },
      undefined,
    ];
    assert.deepEqual(
      selectors.map((selector) => matchesSelector(selector, { a: '1' })),
      [true, true, true, false, false],
    );
  });
});
