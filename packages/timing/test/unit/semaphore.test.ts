import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { Semaphore } from '../../src/index.js';

describe('a Semaphore', () => {
  it('lets the waiting flows take turns', async () => {
    const semaphore = new Semaphore(1);
    const order: string[] = [];
    assert.equal(semaphore.acquire(), undefined);
    for (const name of ['a1', 'a2', 'a3', 'b1', 'c1', 'b2'])
      void semaphore.acquire(name[0])!.then(() => {
        order.push(name);
        semaphore.release();
      });
    semaphore.release();
    await setImmediate();
    assert.deepEqual(order, ['a1', 'b1', 'c1', 'a2', 'b2', 'a3']);
  });

  it('gives no seat to a caller that has stopped waiting', async () => {
    const semaphore = new Semaphore(1);
    const stop = new AbortController();
    void semaphore.acquire();
    const waiting = semaphore.acquire('a', stop.signal)!;
    stop.abort(new Error('enough'));
    await assert.rejects(waiting, /enough/);
    semaphore.release();
    assert.equal(semaphore.acquire(), undefined);
    assert.ok(semaphore.acquire() instanceof Promise);
  });
});
