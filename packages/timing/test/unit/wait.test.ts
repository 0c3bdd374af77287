import assert from 'node:assert/strict';
import { FakeClock } from '../../../../test/support/fake-clock.js';
import { sleep, withDeadline } from '../../src/index.js';

describe('sleep', () => {
  for (const aborted of [0, 1]) {
    it(`rejects with the reason of signal ${aborted} of two, and leaves no timer`, async () => {
      const clock = new FakeClock();
      const controllers = [new AbortController(), new AbortController()];
      const sleeping = sleep(
        1000,
        controllers.map(({ signal }) => signal),
        clock,
      );
      controllers[aborted]!.abort(new Error('closed'));
      await assert.rejects(sleeping, /closed/);
      assert.equal(clock.timerCount, 0);
    });
  }
});

describe('withDeadline', () => {
  const explain = () => new Error('too late');

  it('aborts the work at the deadline, and not before', async () => {
    const clock = new FakeClock();
    const sleepFor = (delay: number) =>
      withDeadline(100, explain, (deadline) => sleep(delay, deadline, clock), clock);
    await Promise.all([sleepFor(99), assert.rejects(sleepFor(101), /too late/), clock.advance(101)]);
  });

  it('leaves no timer when the work ends first', async () => {
    const clock = new FakeClock();
    assert.equal(await withDeadline(100, explain, async () => 'done', clock), 'done');
    assert.equal(clock.timerCount, 0);
  });
});
