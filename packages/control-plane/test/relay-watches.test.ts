import assert from 'node:assert/strict';
import { configMaps } from './support/api.js';
import { useRelay } from './support/relay-fixture.js';
import { until } from './support/until.js';

describe('Relay watches', () => {
  const t = useRelay();

  it('are streamed and counted until the client leaves', async () => {
    const watch = await t.relayed.watch();
    await t.direct.createConfigMap('large', { text: 'é'.repeat(200_000) });
    await until(() => watch.names.includes('large'));
    assert.deepEqual([t.relay.openWatches, t.relay.openSockets], [1, 1]);
    watch.close();
    await until(() => t.relay.openWatches === 0 && t.relay.openSockets === 0);
  });

  it('are held, open and future ones alike, and catch up in order', async () => {
    const open = await t.relayed.watch();
    const fault = t.relay.holdWatches({ resource: 'configmaps' });
    const future = await t.relayed.watch();
    await t.direct.createConfigMap('first');
    await t.direct.createConfigMap('second');
    await until(() => fault.hits === 4);
    await t.relayed.get('/version');
    assert.deepEqual([open.names, future.names], [[], []]);
    fault.remove();
    await until(() => open.names.length === 2 && future.names.length === 2);
    assert.deepEqual([open.names.join(), future.names.join()], ['first,second', 'first,second']);
  });

  it('lag, and do not end before their last event', async () => {
    t.relay.lagWatches({}, { duration: 1200 });
    const watch = await t.relayed.watch(configMaps, '&timeoutSeconds=1');
    const start = performance.now();
    await t.direct.createConfigMap('lagging');
    await until(() => watch.names.length > 0);
    assert.ok(performance.now() - start >= 1200);
    t.relay.clearFaults();
    await until(() => watch.state === 'ended');
  });

  it('stay open and silent once stalled, while later ones work', async () => {
    const stalled = await t.relayed.watch(configMaps, '&timeoutSeconds=1');
    t.relay.stallWatches();
    const later = await t.relayed.watch(configMaps, '&timeoutSeconds=1');
    await t.direct.createConfigMap('unseen');
    await until(() => later.state === 'ended');
    assert.deepEqual([later.names, stalled.names, stalled.state], [['unseen'], [], 'open']);
  });

  it('are cut only if they match', async () => {
    const [cut, spared] = [await t.relayed.watch(), await t.relayed.watch('/api/v1/secrets')];
    t.relay.cutWatches({ resource: 'configmaps' });
    assert.equal(t.relay.openWatches, 1);
    await until(() => cut.state === 'broken');
    assert.equal(spared.state, 'open');
  });

  it('expire with an ERROR event in place of the held ones', async () => {
    const watch = await t.relayed.watch();
    const fault = t.relay.holdWatches();
    await t.direct.createConfigMap('dropped');
    await until(() => fault.hits === 1);
    t.relay.expireWatches();
    fault.remove();
    await until(() => watch.state === 'ended');
    const events = watch.events.map(({ type, object }) => [type, object.code, object.reason]);
    assert.deepEqual(events, [['ERROR', 410, 'Expired']]);
  });
});
