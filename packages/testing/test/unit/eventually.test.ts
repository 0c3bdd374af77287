import assert from 'node:assert/strict';
import { eventually } from '../../src/index.js';

describe('eventually', () => {
  it('tries again after a throw, a rejection or false, and resolves to the result', async () => {
    const tries: (() => unknown)[] = [
      () => assert.fail('thrown'),
      () => Promise.reject(new Error('rejected')),
      () => Promise.resolve(false),
      () => 'done',
    ];
    assert.equal(await eventually(() => tries.shift()!(), { interval: 1 }), 'done');
  });

  it('takes other falsy results for success', async () => {
    for (const result of [undefined, 0, ''])
      assert.equal(await eventually(() => result, { timeout: 0 }), result);
  });

  it('rejects with the last failure, once time has run out', async () => {
    const errors: Error[] = [];
    const started = performance.now();
    const check = () => {
      errors.push(new Error('not yet'));
      throw errors.at(-1)!;
    };
    await assert.rejects(eventually(check, { timeout: 50, interval: 1 }), (error) => error === errors.at(-1));
    assert.ok(performance.now() - started >= 50);
  });

  it('quotes a check that stays false', async () => {
    const crew: string[] = [];
    await assert.rejects(
      eventually(() => crew.includes('cook'), { timeout: 5 }),
      /false after 5 ms.*crew\.includes/,
    );
  });

  it('does not pause beyond its timeout', async () => {
    await assert.rejects(
      eventually(() => false, { timeout: 5, interval: 3_600_000 }),
      /false after 5 ms/,
    );
  });

  it('refuses a promise in place of a function', async () => {
    await assert.rejects(eventually(Promise.resolve() as never, { timeout: 5 }), /takes a function/);
  });

  it('refuses a timeout that would never come', async () => {
    await assert.rejects(
      eventually(() => true, { timeout: NaN }),
      /timeout/,
    );
  });
});
