import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { neverThrowing } from '@keelson/client';
import { ConfigMap } from '@keelson/resource/kinds';
import { FakeClock, flush } from '../../../../test/support/fake-clock.js';
import { recordLog } from '../../../../test/support/recorded-log.js';
import { RetryError, TerminalError, type Assignment, type Result } from '../../src/index.js';
import { Observers, type Observer } from '../../src/observers/observer.js';
import { resolveRetryPolicy } from '../../src/queue/retry-policy.js';
import { ReconcileLoop, type LoopOptions } from '../../src/reconcile-loop.js';
import { conflictError } from '../../src/writes/locked-patch.js';

type Reconcile = (key: string) => Result | Promise<Result>;

function startLoop(
  reconcile: Reconcile,
  { observers = [], ...options }: Partial<Omit<LoopOptions, 'observers'>> & { observers?: Observer[] } = {},
) {
  const clock = new FakeClock();
  const recorded = recordLog();
  const log = neverThrowing(recorded.log);
  /** As in `a@15`: the key, and the time. */
  const calls: string[] = [];
  const aborts: string[] = [];
  const loop = new ReconcileLoop({
    kind: ConfigMap,
    concurrency: 1,
    timeout: Infinity,
    clock,
    observers: new Observers(observers, log),
    delayFor: () => 0,
    isBlocked: () => false,
    retryPolicy: resolveRetryPolicy('test'),
    debounce: 0,
    begin: (key, assignment) =>
      ({
        key,
        assignment,
        log,
        run: async () => (calls.push(`${key}@${clock.monotonic()}`), reconcile(key)),
        timeOut: ({ name }: Error) => aborts.push(`${key} ${name}`),
        abort: ({ message }: Error) => aborts.push(`${key} ${message}`),
      }) as never,
    ...options,
  });
  const assignment: Assignment = {
    covers: (key) => key !== 'theirs',
    leads: true,
    signal: new AbortController().signal,
  };
  loop.assign(assignment);
  loop.setPaused(false);
  const add = (...names: string[]) => {
    for (const name of names) loop.enqueue({ key: { name } });
    return flush();
  };
  return { loop, clock, calls, aborts, add, assignment, lines: recorded.lines };
}

/** A reconcile that ends when the test says so. */
function manual() {
  const ends = new Map<string, (result?: Result) => void>();
  const reconcile: Reconcile = (key) => new Promise((resolve) => ends.set(key, resolve));
  return { reconcile, end: (key: string, result?: Result) => (ends.get(key)!(result), flush()) };
}

const fail = (error: unknown) => () => {
  throw error;
};

describe('the reconcile loop', () => {
  // Without jitter, the times of retries are exact.
  beforeEach(() => void mock.method(Math, 'random', () => 0));
  afterEach(() => mock.restoreAll());

  it('reconciles a key once for many requests, and only the keys that it is assigned', async () => {
    const { add, calls } = startLoop(() => undefined);
    await add('a', 'theirs', 'a', 'b');
    assert.deepEqual(calls, ['a@0', 'b@0']);
  });

  it('runs up to its concurrency at once, and never one key twice', async () => {
    const { reconcile, end } = manual();
    const { add, calls } = startLoop(reconcile, { concurrency: 2 });
    await add('a');
    await add('a', 'b', 'c');
    assert.deepEqual(calls, ['a@0', 'b@0']);
    await end('b');
    await end('a');
    assert.deepEqual(calls, ['a@0', 'b@0', 'c@0', 'a@0']);
  });

  it('backs off after errors, and starts afresh after a success', async () => {
    const { add, calls, clock } = startLoop(() =>
      calls.length === 4 ? undefined : Promise.reject(new Error('no')),
    );
    await add('a');
    await clock.advance(1000);
    await add('a');
    await clock.advance(5);
    assert.deepEqual(calls, ['a@0', 'a@5', 'a@15', 'a@35', 'a@1000', 'a@1005']);
  });

  for (const [given, perSecond] of [
    [undefined, 100],
    [7, 7],
  ] as const) {
    it(`retries ${perSecond} keys a second, in turn, and lets a change go ahead of them`, async () => {
      const names = Array.from({ length: perSecond * 3 }, (_, n) => `n${n}`);
      const retryPolicy = resolveRetryPolicy('test', { perSecond: given });
      const { add, calls, clock, loop } = startLoop(fail(new Error('no')), {
        concurrency: 1000,
        retryPolicy,
      });
      await add(...names);
      await clock.advance(2010);
      // A burst of one second's worth, and two seconds.
      assert.deepEqual(
        calls.slice(names.length).map((call) => call.split('@')[0]),
        names,
      );
      assert.equal(loop.queue.backingOff.length, names.length);
      await add(names.at(-1)!);
      assert.equal(calls.at(-1), `${names.at(-1)}@2010`);
      await loop.stop(new AbortController().signal);
      assert.equal(clock.timerCount, 0);
    });
  }

  it('follows the delays of a retry policy', async () => {
    const retryPolicy = resolveRetryPolicy('test', { initialDelay: 100, maxDelay: 300, perSecond: Infinity });
    const { add, calls, clock } = startLoop(fail(new Error('no')), { retryPolicy });
    await add('a');
    await clock.advance(1000);
    assert.deepEqual(calls, ['a@0', 'a@100', 'a@300', 'a@600', 'a@900']);
  });

  it('waits as long as a RetryError says, and reports it as an error', async () => {
    const afters = [2_000_000, NaN, -1, Infinity];
    const results: unknown[] = [];
    const { add, calls, clock, lines } = startLoop(
      () =>
        afters.length > 0 ? Promise.reject(new RetryError('busy', { after: afters.shift() })) : undefined,
      { observers: [{ finished: (_, { result }) => results.push(result) }] },
    );
    await add('a');
    await clock.advance(3_000_000);
    assert.deepEqual(calls, ['a@0', 'a@2000000', 'a@2000010', 'a@2000030', 'a@2000070']);
    assert.deepEqual([results[0], lines[0]], ['error', 'error: Reconciler error: busy']);
  });

  it('logs an error that repeats as its count doubles, and a new one at once', async () => {
    const retryPolicy = resolveRetryPolicy('test', { initialDelay: 10, maxDelay: 10 });
    const { add, calls, clock, lines } = startLoop(
      () => fail(new Error(calls.length > 50 ? 'new' : 'old'))(),
      { retryPolicy },
    );
    await add('a');
    await clock.advance(500);
    const errors = lines.filter((line) => line.startsWith('error')).map((line) => line.split(': ').at(-1));
    assert.deepEqual(errors, ['old', 'old', 'old', 'old', 'old', 'old', 'new']);
  });

  it('reconciles a burst once it has paused, and an endless one after ten periods', async () => {
    const { add, calls, clock, loop } = startLoop(() => undefined, { debounce: 100 });
    for (let n = 0; n < 25; n++) {
      await add(...(n < 3 ? ['burst', 'endless'] : ['endless']));
      await clock.advance(50);
    }
    assert.deepEqual([calls, loop.queue.debouncing], [['burst@200', 'endless@1000'], ['endless']]);
    await loop.stop(new AbortController().signal);
    assert.equal(clock.timerCount, 0);
  });

  it('keeps a blocked key until it is unblocked, and goes on with the others', async () => {
    const blocked = new Set(['a']);
    const { add, calls, loop } = startLoop(() => undefined, { isBlocked: (key) => blocked.has(key) });
    await add('a', 'b');
    loop.unblock();
    await flush();
    assert.deepEqual(calls, ['b@0']);
    blocked.clear();
    loop.unblock();
    await flush();
    assert.deepEqual(calls, ['b@0', 'a@0']);
  });

  it('comes back after requeueAfter, which a reconcile in between replaces', async () => {
    const { add, calls, clock } = startLoop(() => ({ requeueAfter: 100 }));
    await add('a');
    await clock.advance(130);
    await add('a');
    await clock.advance(100);
    assert.deepEqual(calls, ['a@0', 'a@100', 'a@130', 'a@230']);
  });

  it('backs off a requeueAfter of zero', async () => {
    const { add, calls, clock } = startLoop(() => ({ requeueAfter: 0 }));
    await add('a');
    await clock.advance(20);
    assert.deepEqual(calls, ['a@0', 'a@5', 'a@15']);
  });

  it('does not retry a TerminalError', async () => {
    const { add, calls, clock, lines } = startLoop(fail(new TerminalError('no')));
    await add('a');
    await clock.advance(1e7);
    assert.deepEqual(
      [calls, lines],
      [['a@0'], ['error: Reconciler error, not retried until the object changes: no']],
    );
  });

  it('retries a conflict in silence, until it persists', async () => {
    const { add, clock, lines } = startLoop(fail(conflictError('changed')));
    await add('a');
    await clock.advance(5000);
    assert.deepEqual(lines, []);
    await clock.advance(200);
    assert.deepEqual(lines, ['warn: changed']);
  });

  it('frees the worker at the timeout, and holds the key until its reconcile ends', async () => {
    const { reconcile, end } = manual();
    const { add, calls, aborts, clock } = startLoop((key) => (key === 'a' ? reconcile(key) : undefined), {
      timeout: 100,
    });
    await add('a', 'b');
    await add('a');
    await clock.advance(150);
    assert.deepEqual([calls, aborts], [['a@0', 'b@100'], ['a TimeoutError']]);
    await end('a');
    assert.equal(calls.at(-1), 'a@150');
  });

  it('holds a key back for its delay, and lets the others go ahead', async () => {
    const delayFor = (key: string): number => (key === 'a' ? Math.max(0, 500 - clock.monotonic()) : 0);
    const { add, calls, clock } = startLoop(() => undefined, { delayFor });
    await add('a', 'b');
    await clock.advance(600);
    assert.deepEqual(calls, ['b@0', 'a@500']);
  });

  it('starts nothing while it is paused', async () => {
    const { loop, add, calls } = startLoop(() => undefined);
    loop.setPaused(true);
    await add('a');
    assert.deepEqual(calls, []);
    loop.setPaused(false);
    await flush();
    assert.deepEqual(calls, ['a@0']);
  });

  it('drains a withdrawn assignment, and keeps none of its keys or timers', async () => {
    const { reconcile, end } = manual();
    const { loop, add, calls, clock, assignment } = startLoop(reconcile);
    await add('a', 'b');
    let isDrained = false;
    void loop.withdraw(assignment).then(() => (isDrained = true));
    await flush();
    assert.equal(isDrained, false);
    await end('a', { requeueAfter: 10 });
    assert.deepEqual([isDrained, calls, clock.timerCount], [true, ['a@0'], 0]);
  });

  it('aborts what still runs at the deadline of a stop', async () => {
    const { loop, add, aborts, clock } = startLoop(manual().reconcile);
    await add('a');
    const deadline = new AbortController();
    const stopped = loop.stop(deadline.signal);
    await flush();
    assert.deepEqual(aborts, []);
    deadline.abort(new Error('too late'));
    await stopped;
    assert.deepEqual([aborts, clock.timerCount], [['a too late'], 0]);
  });

  for (const [title, thrown] of Object.entries({
    'a frozen Error': Object.freeze(new Error('odd')),
    'an Error whose field throws': Object.defineProperty(new Error('odd'), 'x', {
      enumerable: true,
      get: fail(1),
    }),
    'a string': 'odd',
  })) {
    it(`logs and retries ${title}`, async () => {
      const { add, clock, lines } = startLoop(fail(thrown));
      await add('a');
      await clock.advance(5);
      assert.deepEqual(lines, ['error: Reconciler error: odd', 'error: Reconciler error: odd']);
    });
  }

  for (const method of ['requested', 'started', 'wrap', 'finished']) {
    it(`goes on, as do the other observers, when an observer's ${method} throws`, async () => {
      const results: unknown[] = [];
      const observers: Observer[] = [
        { [method]: fail(new Error('bug')) },
        { finished: (_, { result }) => results.push(result) },
      ];
      const { add, calls, lines } = startLoop(() => undefined, { observers });
      await add('a');
      await add('a');
      assert.deepEqual(
        [calls, results],
        [
          ['a@0', 'a@0'],
          ['success', 'success'],
        ],
      );
      assert.equal(lines[0], 'error: An observer of the controller failed: bug');
    });
  }
});
