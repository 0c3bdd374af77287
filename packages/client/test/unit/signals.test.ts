import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { abortable } from '@keelson/timing';
import { collectGarbage } from '../../../../test/support/collect-garbage.js';
import { signalFor, type ClientSettings } from '../../src/api/requests.js';

const combine = (ofClient: AbortSignal, ofCall: AbortSignal) =>
  signalFor({ signal: ofClient } as unknown as ClientSettings, { signal: ofCall })!;

async function measureHeap(): Promise<number> {
  await setImmediate();
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

describe("a call's signal beside its client's", () => {
  for (const aborted of ['client', 'call'] as const) {
    it(`ends the call with the reason of the ${aborted}'s`, async () => {
      const controllers = { client: new AbortController(), call: new AbortController() };
      const signal = combine(controllers.client.signal, controllers.call.signal);
      const waiting = abortable(new Promise(() => undefined), signal);
      assert.equal(signal.aborted, false);
      controllers[aborted].abort(new Error(aborted));
      await assert.rejects(waiting, { message: aborted });
      assert.throws(() => signal.throwIfAborted(), { message: aborted });
    });
  }

  it('leaves nothing behind in signals that outlive 50,000 calls', async () => {
    const [ofClient, ofCall] = [new AbortController().signal, new AbortController().signal];
    const before = await measureHeap();
    for (let call = 0; call < 50_000; call++) await abortable(Promise.resolve(), combine(ofClient, ofCall));
    const kept = (await measureHeap()) - before;
    assert.ok(kept < 1024 * 1024, `${kept} bytes were kept`);
    assert.deepEqual(
      [ofClient, ofCall].flatMap((signal) => getEventListeners(signal, 'abort')),
      [],
    );
  });
});
