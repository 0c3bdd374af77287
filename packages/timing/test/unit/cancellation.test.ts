import assert from 'node:assert/strict';
import { Cancellation } from '../../src/cancellation.js';
import { sleep } from '../../src/index.js';

describe('Cancellation', () => {
  const reason = new Error('late');

  it('ends a wait with the first reason', async () => {
    const cancellation = new Cancellation();
    const waiting = sleep(Infinity, cancellation);
    cancellation.abort(reason);
    cancellation.abort(new Error('later'));
    await assert.rejects(waiting, (error) => error === reason);
    assert.throws(
      () => cancellation.throwIfAborted(),
      (error) => error === reason,
    );
  });

  it('aborts its AbortSignal, whether that was asked for before or after', () => {
    const [early, late] = [new Cancellation(), new Cancellation()];
    const { abortSignal } = early;
    assert.equal(abortSignal.aborted, false);
    early.abort(reason);
    late.abort(reason);
    assert.equal(abortSignal.reason, reason);
    assert.equal(late.abortSignal.reason, reason);
  });

  it('calls only the listeners that remain', () => {
    const cancellation = new Cancellation();
    const called: string[] = [];
    const removed = () => called.push('removed');
    cancellation.addEventListener('abort', removed);
    cancellation.addEventListener('abort', () => called.push('kept'));
    cancellation.removeEventListener('abort', removed);
    cancellation.abort(reason);
    assert.deepEqual(called, ['kept']);
  });
});
