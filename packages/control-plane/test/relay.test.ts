import assert from 'node:assert/strict';
import { writeVerbs } from '../src/index.js';
import { Api, configMaps } from './support/api.js';
import { useRelay } from './support/relay-fixture.js';
import { until } from './support/until.js';

describe('Relay', () => {
  const t = useRelay();

  it('forwards and records requests, and keeps repeated headers apart', async () => {
    const sent = { metadata: { name: 'recorded' }, one: 1, two: 2 };
    const { code, headers } = await t.relayed.send('POST', `${configMaps}?fieldManager=me`, sent);
    await t.relayed.get('/version');
    assert.deepEqual([code, headers.warning?.length], [201, 2]);
    const { path, query, body, status } = t.relay.matching({ verb: writeVerbs, subResource: '' })[0]!;
    assert.deepEqual(
      [path, query.get('fieldManager'), body, status],
      [configMaps, 'me', JSON.stringify(sent), 201],
    );
    assert.deepEqual(
      [t.relay.count(), t.relay.count({ name: 'recorded' }), t.relay.count(() => false)],
      [2, 1, 0],
    );
    t.relay.clear();
    assert.deepEqual(t.relay.requests, []);
  });

  it('adds no credentials of its own', async () => {
    const stranger = new Api(t.relay.url, { ca: t.plane.ca, token: 'wrong' });
    assert.equal((await stranger.get(configMaps)).code, 401);
  });

  it('fails matching requests a given number of times', async () => {
    const fault = t.relay.fail({ verb: 'list' }, { code: 429, retryAfterSeconds: 3, times: 2 });
    assert.equal((await t.relayed.get('/version')).code, 200);
    const { headers, body } = await t.relayed.get(configMaps);
    assert.deepEqual([body.code, body.reason, headers['retry-after']], [429, 'TooManyRequests', ['3']]);
    assert.equal((await t.relayed.get(configMaps)).code, 429);
    assert.equal((await t.relayed.get(configMaps)).code, 200);
    assert.equal(fault.hits, 2);
  });

  it('resets, closes empty and hangs, oldest fault first, without forwarding', async () => {
    t.relay.reset({}, { times: 1 });
    t.relay.closeEmpty({}, { times: 1 });
    const hang = t.relay.hang({});
    await assert.rejects(t.relayed.createConfigMap('refused'), { code: 'ECONNRESET' });
    const { code, raw } = await t.relayed.createConfigMap('refused');
    assert.deepEqual([code, raw], [200, '']);
    const hung = assert.rejects(t.relayed.createConfigMap('refused'), { code: 'ECONNRESET' });
    await until(() => hang.hits === 1);
    t.relay.clearFaults();
    assert.equal(await t.relayed.hasConfigMap('refused'), false);
    await t.relay.close();
    await hung;
  });

  it('delays', async () => {
    t.relay.delay({}, { duration: 200 });
    const start = performance.now();
    assert.equal((await t.relayed.get('/version')).code, 200);
    assert.ok(performance.now() - start >= 195);
  });

  it('loses the response to a write that happened', async () => {
    t.relay.loseResponse({ verb: 'create' });
    await assert.rejects(t.relayed.createConfigMap('lost'), { code: 'ECONNRESET' });
    assert.ok(await t.direct.hasConfigMap('lost'));
  });

  it('holds a request, and forwards it on removal even if its client has gone', async () => {
    const fault = t.relay.hold({ verb: 'create' }, { times: 1 });
    const abort = new AbortController();
    const held = t.relayed.send('POST', configMaps, { metadata: { name: 'held' } }, { signal: abort.signal });
    await until(() => fault.hits === 1);
    abort.abort();
    await assert.rejects(held, { name: 'AbortError' });
    assert.equal((await t.relayed.createConfigMap('overtaking')).code, 201);
    assert.equal(await t.direct.hasConfigMap('held'), false);
    fault.remove();
    await until(() => t.direct.hasConfigMap('held'));
  });

  it('holds a response, and counts the hit once the write is stored', async () => {
    const fault = t.relay.holdResponse({ verb: 'create' });
    let answered = false;
    const pending = t.relayed.createConfigMap('slow').finally(() => (answered = true));
    await until(() => fault.hits === 1);
    assert.deepEqual([await t.relayed.hasConfigMap('slow'), answered], [true, false]);
    fault.remove();
    assert.equal((await pending).body.metadata.name, 'slow');
  });

  it('reports a match function that throws', async () => {
    t.relay.reset(() => assert.fail('my mistake'));
    assert.match((await t.relayed.get('/version')).body.message!, /my mistake/);
  });
});
