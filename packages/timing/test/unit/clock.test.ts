import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { FakeClock, flush } from '../../../../test/support/fake-clock.js';
import { Poller, shareNextRun, systemClock } from '../../src/index.js';

describe('systemClock', () => {
  beforeEach(() => mock.timers.enable({ apis: ['setTimeout'] }));
  afterEach(() => mock.timers.reset());

  it('waits out a delay that is too long for one timer, and can cancel it midway', () => {
    const fired: string[] = [];
    systemClock.setTimer(() => fired.push('kept'), 2 ** 31 + 99);
    const cancel = systemClock.setTimer(() => fired.push('cancelled'), 2 ** 31 + 99);
    mock.timers.tick(2 ** 31 - 1);
    assert.deepEqual(fired, []);
    cancel();
    mock.timers.tick(100);
    assert.deepEqual(fired, ['kept']);
  });
});

describe('Poller', () => {
  it('runs after the delay that its step returns, or at once when woken', async () => {
    const [clock, times] = [new FakeClock(), [] as number[]];
    const poller = new Poller(clock);
    poller.start(async () => (times.push(clock.monotonic()), 100), 1000, assert.ifError);
    await clock.advance(150);
    poller.wake();
    await clock.advance(100);
    await poller.stop();
    assert.deepEqual([times, clock.timerCount], [[0, 100, 150, 250], 0]);
  });

  it('reports a repeated failure once, and is not woken from its retry delay', async () => {
    const [clock, times, failures] = [new FakeClock(), [] as number[], [] as string[]];
    const poller = new Poller(clock);
    const step = () => (times.push(clock.monotonic()), Promise.reject(new Error('away')));
    poller.start(step, 1000, ({ message }) => failures.push(message));
    await clock.advance(10);
    poller.wake();
    await clock.advance(2000);
    await poller.stop();
    assert.deepEqual([times, failures], [[0, 1000, 2000], ['away']]);
  });
});

describe('shareNextRun', () => {
  it('gives those who call during a run one later run', async () => {
    const ends: ((run: number) => void)[] = [];
    const call = shareNextRun(() => new Promise<number>((resolve) => ends.push(resolve)));
    const first = call();
    await flush();
    const later = [call(), call()];
    await flush();
    assert.equal(ends.length, 1);
    ends[0]!(1);
    await flush();
    ends[1]!(2);
    assert.deepEqual([await Promise.all([first, ...later]), ends.length], [[1, 2, 2], 2]);
  });
});
