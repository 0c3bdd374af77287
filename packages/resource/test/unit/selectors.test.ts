import assert from 'node:assert/strict';
import fc from 'fast-check';
import {
  formatFields,
  formatLabels,
  impliesLabels,
  matchesLabels,
  parseFields,
  parseLabels,
} from '../../src/index.js';
import type { FieldSelection, LabelSelection } from '../../src/index.js';
import { labelSets, selectorTexts } from '../support/labels.js';

describe('parseLabels', () => {
  const forms: [LabelSelection | undefined, string][] = [
    [undefined, ''],
    [' a == b , !c,d in ( y,x ),e notin(),f>1', 'a=b,!c,d in (x,y),e!=,f>1'],
    [{ a: 'b', 'example.com/c': '' }, 'a=b,example.com/c='],
    [{ matchLabels: 'b' }, 'matchLabels=b'],
    [{ matchLabels: undefined }, ''],
    [{ matchLabels: { a: 'b' }, matchExpressions: [{ key: 'c', operator: 'DoesNotExist' }] }, 'a=b,!c'],
    [{ matchExpressions: [{ key: 'a', operator: 'NotIn', values: ['b', ''] }] }, 'a notin (,b)'],
  ];
  for (const [labels, text] of forms) {
    it(`reads ${JSON.stringify(labels)}`, () => assert.equal(formatLabels(parseLabels(labels)), text));
  }

  const mistakes: [unknown, RegExp][] = [
    ['a in b', /selector "a in b": expected "\(", but found "b"/],
    ['a>b', /needs one whole number/],
    [{ a: 'b,c=d' }, /Invalid value "b,c=d" for the label "a"/],
    [{ a: 'b\n' }, /Invalid value/],
    [{ a: 'b'.repeat(64) }, /at most 63/],
    [{ a: undefined }, /Invalid value undefined/],
    [{ '!a': 'b' }, /Invalid label key "!a"/],
    [{ 'Example.com/a': 'b' }, /Invalid label key/],
    [{ matchLabels: {}, a: 'b' }, /"a" beside matchLabels/],
    [{ matchLabels: ['a'] }, /matchLabels must be a plain object/],
    [{ matchExpressions: [{ key: 'a', operator: 'in', values: ['b'] }] }, /Invalid entry.*In, NotIn/],
    [{ matchExpressions: [{ key: 'a', operator: 'In', values: [] }] }, /at least one value/],
    [{ matchExpressions: [{ key: 'a', operator: 'Exists', values: ['b'] }] }, /takes no values/],
    [new Map([['a', 'b']]), /must be a string, a plain object/],
    [null, /must be a string, a plain object/],
  ];
  for (const [labels, message] of mistakes) {
    it(`refuses ${JSON.stringify(labels)}`, () =>
      assert.throws(() => parseLabels(labels as LabelSelection), message));
  }

  it('has its checks repeated by formatLabels, for requirements built by hand', () => {
    assert.throws(() => formatLabels([{ key: 'a', operator: 'In', values: ['b,c'] }]), /Invalid value/);
  });
});

describe('impliesLabels', () => {
  const implies = (narrow: string, wide: string) => impliesLabels(parseLabels(narrow), parseLabels(wide));

  it('sees the ordinary implications', () => {
    const pairs = [
      ['a=1,b=2', 'a=1'],
      ['a=1', ''],
      ['a=1', 'a in (1,2),a,a!=3,a<3'],
      ['!a', 'a!=1'],
      ['a!=1,a!=2,a!=3', 'a notin (1,2)'],
      ['a>2', 'a,a>1,a!=0'],
    ] as const;
    for (const [narrow, wide] of pairs) {
      assert.ok(implies(narrow, wide), `${narrow} implies ${wide}`);
      assert.ok(!implies(wide, narrow), `${wide} does not imply ${narrow}`);
    }
  });

  it('holds between a selector and itself, and never where a counterexample exists', () => {
    const selectors = selectorTexts.map(parseLabels);
    const property = fc.property(selectors, selectors, (narrow, wide) => {
      assert.ok(impliesLabels(narrow, narrow));
      if (!impliesLabels(narrow, wide)) return;
      assert.ok(labelSets.every((labels) => !matchesLabels(narrow, labels) || matchesLabels(wide, labels)));
    });
    fc.assert(property, { seed: 4, numRuns: 3000 });
  });
});

describe('field selectors', () => {
  it('are read from text', () => {
    assert.deepEqual(parseFields('a.b==c\\,d,e!='), [
      { field: 'a.b', operator: '=', value: 'c,d' },
      { field: 'e', operator: '!=', value: '' },
    ]);
  });

  it('keep any value through formatting', () => {
    const property = fc.property(fc.string(), fc.string(), (a, b) => {
      const requirements = parseFields({ a, b });
      assert.deepEqual(parseFields(formatFields(requirements)), requirements);
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  it('refuse what could change their meaning', () => {
    assert.throws(() => parseFields('a'), /Invalid term "a"/);
    assert.throws(() => parseFields({ 'a!': 'b' }), /Invalid field "a!"/);
    assert.throws(
      () => parseFields({ a: undefined } as unknown as FieldSelection),
      /Invalid value undefined/,
    );
    assert.throws(() => parseFields(new Map() as unknown as FieldSelection), /a plain object/);
  });
});
