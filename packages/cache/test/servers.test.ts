import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { ConfigMap, Secret } from '@keelson/resource/kinds';
import {
  admin,
  afterTest,
  complaints,
  configMap,
  namespace,
  plane,
  relay,
} from '../../../test/support/cluster.js';
import { Forwarder } from '../../../test/support/forwarder.js';
import { until } from '../../../test/support/until.js';
import { cacheOf, namesOf } from './support/open-cache.js';

const streamingLists = () => relay.matching(({ query }) => query.has('sendInitialEvents'));
const plainLists = () => relay.matching(({ verb, query }) => verb === 'list' && !query.has('watch'));

async function restartWith(flags: string[]): Promise<void> {
  await plane.stopApiServer();
  await plane.startApiServer(flags);
}

describe('the first sync', () => {
  async function syncTwoKinds() {
    await admin.create(configMap('a'));
    const opened = await cacheOf(ConfigMap);
    await opened.hold(Secret).kindCache.untilStarted();
    await admin.create(configMap('b'));
    await until(() => opened.events.length === 1);
    assert.deepEqual(namesOf(await opened.client.list(ConfigMap, { namespace })), ['a', 'b']);
    assert.deepEqual(complaints(), []);
    return opened;
  }

  it('gives up streaming for the one kind that gets a 500', async () => {
    relay.fail(({ query, resource }) => query.has('sendInitialEvents') && resource === 'configmaps', {
      code: 500,
    });
    const { hold } = await syncTwoKinds();
    assert.deepEqual(
      streamingLists().map(({ resource }) => resource),
      ['configmaps', 'secrets'],
    );
    assert.equal(plainLists()[0]!.resource, 'configmaps');
    assert.equal(hold(ConfigMap).kindCache.state.value.name, 'watching');
  });

  describe('on a server without streaming lists', () => {
    before(() => restartWith(['--feature-gates=WatchList=false']));

    it('falls back to a consistent list after the 422, and does not ask again', async () => {
      await syncTwoKinds();
      assert.deepEqual(
        streamingLists().map(({ status }) => status),
        [422],
      );
      assert.deepEqual(
        plainLists().map(({ query }) => query.get('resourceVersion')),
        [null, null],
      );
    });
  });

  describe('on a server with the feature', () => {
    after(() => restartWith([]));

    it('falls back where an old etcd ends the stream with an ERROR event', async function () {
      if (!execFileSync(plane.binaries.etcd, ['--version']).includes('Version: 3.4.')) this.skip();
      await restartWith(['--feature-gates=WatchList=true']);
      await syncTwoKinds();
      assert.deepEqual([streamingLists().map(({ status }) => status), plainLists().length], [[200, 200], 2]);
    });

    it('is a streaming list, and so is a relist', async () => {
      await restartWith(['--feature-gates=WatchList=true', '--watch-cache=false']);
      const { story, caughtUp } = await syncTwoKinds();
      assert.deepEqual([streamingLists().length, plainLists().length], [2, 0]);
      relay.stallWatches();
      await admin.delete(configMap('a'));
      relay.expireWatches();
      await caughtUp();
      await until(() => streamingLists().length === 4);
      assert.deepEqual(story(), ['added b', 'deleted a']);
    });
  });
});

describe('a server that sends GOAWAY to balance its load', () => {
  before(() => restartWith(['--goaway-chance=0.02']));
  after(() => restartWith([]));

  it('fails no request, and the watch misses no event', async () => {
    const forwarder = await Forwarder.start(plane.url);
    afterTest(() => forwarder.close());
    const kubeconfig = await plane.writeKubeconfig({ server: forwarder.url, namespace });
    const { client, events } = await cacheOf(ConfigMap, { kubeconfig });
    let count = 0;
    while (forwarder.opened < 4)
      await Promise.all(Array.from({ length: 10 }, () => client.create(configMap(`n${count++}`))));
    await until(() => events.length === count);
    assert.deepEqual(complaints(), []);
  });
});

describe('a server that is restored to an earlier version', () => {
  it('is listed again, and overrules what this process wrote since', async () => {
    await admin.create(configMap('changed'));
    await admin.create(configMap('deleted'));
    const restore = await plane.snapshot();
    const { client, events, story, caughtUp } = await cacheOf(ConfigMap);
    // Further ahead than a starting server's own writes will take it.
    for (let n = 0; n < 60; n++) await admin.update(configMap('changed', `later ${n}`));
    await admin.delete(configMap('deleted'));
    await caughtUp();
    relay.stallWatches();
    await client.create(configMap('unseen'));
    events.length = 0;

    await restore();
    relay.cutWatches();
    await caughtUp();
    const cached = await client.list(ConfigMap, { namespace });
    assert.deepEqual(
      cached.map(({ metadata, data }) => [metadata.name, data!.value]),
      [
        ['changed', '1'],
        ['deleted', '1'],
      ],
    );
    assert.deepEqual(story(), ['updated changed', 'added deleted']);
  });
});
