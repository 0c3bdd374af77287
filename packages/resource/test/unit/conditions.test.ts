import assert from 'node:assert/strict';
import {
  findCondition,
  isConditionTrue,
  withCondition,
  withoutCondition,
  type Condition,
} from '../../src/index.js';
import { Pod } from '../../src/kinds/index.js';

const now = new Date('2030-01-02T03:04:05.678Z');
const earlier = '2020-01-01T00:00:00Z';
const ready = Object.freeze({
  type: 'Ready',
  status: 'True',
  reason: 'Serving',
  message: 'Up.',
  lastTransitionTime: earlier,
  observedGeneration: 1,
  severity: 'Info',
} as const);
const synced = Object.freeze({ ...ready, type: 'Synced' });
const conditions: readonly Condition[] = Object.freeze([ready, synced]);

describe('withCondition', () => {
  it('appends a new type, with an empty message and a time in whole seconds', () => {
    const added = { type: 'New', status: 'Unknown', reason: 'Waiting' } as const;
    const expected = { ...added, message: '', lastTransitionTime: '2030-01-02T03:04:05Z' };
    assert.deepEqual(withCondition(undefined, added, now), [expected]);
    assert.deepEqual(withCondition(conditions, added, now), [ready, synced, expected]);
  });

  it('keeps the position, the time and unknown fields while the status stays', () => {
    const input = { type: 'Ready', status: 'True', reason: 'Still', observedGeneration: 2 } as const;
    assert.deepEqual(withCondition(conditions, input, now), [{ ...ready, ...input, message: '' }, synced]);
  });

  it('moves the time with the status, and keeps no stale generation', () => {
    const [changed] = withCondition(conditions, { type: 'Ready', status: 'False', reason: 'Down' }, now);
    assert.equal(changed?.lastTransitionTime, '2030-01-02T03:04:05Z');
    assert.equal('observedGeneration' in changed, false);
  });

  it('cuts a long message between code points', () => {
    const [cut] = withCondition([], { ...ready, message: `a${'😀'.repeat(40_000)}` });
    assert.ok(cut?.message === `a${'😀'.repeat(32_767)}`);
  });
});

describe('withoutCondition', () => {
  it('returns copies of the others', () => {
    const rest = withoutCondition(conditions, 'Ready');
    assert.deepEqual(rest, [synced]);
    assert.notEqual(rest[0], synced);
    assert.deepEqual(withoutCondition(undefined, 'Ready'), []);
  });
});

describe('findCondition and isConditionTrue', () => {
  const podConditions = [
    { type: 'Ready', status: 'False' },
    { type: 'PodScheduled', status: 'True' },
  ];
  const pod = Pod.make({ metadata: {}, status: { conditions: podConditions } });

  it('read a built-in object', () => {
    assert.deepEqual(findCondition(pod, 'Ready'), podConditions[0]);
    assert.deepEqual(
      ['PodScheduled', 'Ready', 'Other'].map((type) => isConditionTrue(pod, type)),
      [true, false, false],
    );
  });

  it('find nothing where the status has no list of conditions', () => {
    for (const object of [
      {},
      { status: null },
      { status: { conditions: {} } },
      { status: { conditions: [null] } },
    ]) {
      assert.equal(findCondition(object, 'Ready'), undefined);
    }
  });
});
