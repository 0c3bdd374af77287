import assert from 'node:assert/strict';
import { ConfigMap } from '@keelson/resource/kinds';
import { FakeClock } from '../../../../test/support/fake-clock.js';
import { FightDetector } from '../../src/writes/fight-detector.js';

describe('FightDetector', () => {
  let clock: FakeClock;
  let detector: FightDetector;
  beforeEach(() => void (detector = new FightDetector(ConfigMap, (clock = new FakeClock()))));
  const repair = (subject = 'child', digest = 'same') =>
    detector.observe(subject, { subject, digest, describe: () => 'undone' });

  it('warns at the tenth repeat and the hundredth, and doubles its delay up to 30 s', () => {
    const rounds = Array.from({ length: 101 }, () => [repair(), detector.remainingDelay('child')]);
    assert.deepEqual(
      rounds.flatMap(([warning], round) => (warning ? round : [])),
      [10, 100],
    );
    assert.deepEqual(
      rounds.slice(9, 18).map(([, delay]) => delay),
      [0, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000],
    );
  });

  it('starts afresh when the reconciler asks for something else, and after 90 s of peace', () => {
    for (let round = 0; round < 30; round++) repair('changing', String(Math.floor(round / 10)));
    for (let round = 0; round < 11; round++) repair();
    assert.deepEqual([...detector.fights.keys()], ['child']);
    clock.tick(90_001);
    repair();
    assert.deepEqual([detector.fights.size, detector.remainingDelay('child')], [0, 0]);
  });

  it('still notices fights when there are more than it can follow', () => {
    for (let round = 0; round < 11; round++) for (let n = 0; n < 12_000; n++) repair(String(n));
    assert.equal(detector.fights.size, 10_000);
  });
});
