import assert from 'node:assert/strict';
import { ConfigMap, Secret } from '@keelson/resource/kinds';
import { admin, complaints, configMap, namespace, plane, relay } from '../../../test/support/cluster.js';
import { until } from '../../../test/support/until.js';
import { cacheOf, namesOf } from './support/open-cache.js';

const streamingLists = () => relay.matching(({ query }) => query.has('sendInitialEvents'));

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

  it('falls back to a list where streaming is refused with a 422, and does not ask again', async () => {
    await syncTwoKinds();
    assert.deepEqual(
      streamingLists().map(({ status }) => status),
      [422],
    );
    assert.deepEqual(
      relay.matching({ verb: 'list' }).map(({ query }) => query.get('resourceVersion')),
      ['0', '0'],
    );
  });

  it('is a consistent list once this process has written', async () => {
    const { client, hold } = await cacheOf(ConfigMap);
    await client.create(Secret.make({ metadata: { name: 'a' } }));
    await hold(Secret).kindCache.untilStarted();
    assert.equal(
      relay.matching({ verb: 'list', resource: 'secrets' })[0]!.query.get('resourceVersion'),
      null,
    );
  });

  describe('on a server with the feature', () => {
    after(() => restartWith([]));

    it('falls back where streaming is refused with an ERROR event', async () => {
      await restartWith(['--feature-gates=WatchList=true']);
      await syncTwoKinds();
      assert.deepEqual(
        [streamingLists().map(({ status }) => status), relay.count({ verb: 'list' })],
        [[200], 2],
      );
    });

    it('is a streaming list, and so is a relist', async () => {
      await restartWith(['--feature-gates=WatchList=true', '--watch-cache=false']);
      const { story, caughtUp } = await syncTwoKinds();
      assert.deepEqual([streamingLists().length, relay.count({ verb: 'list' })], [2, 0]);
      relay.stallWatches();
      await admin.delete(configMap('a'));
      relay.expireWatches();
      await caughtUp();
      assert.deepEqual([story(), streamingLists().length], [['added b', 'deleted a'], 4]);
    });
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
    relay.holdWatches();
    await client.create(configMap('unseen'));
    events.length = 0;

    await restore();
    relay.clearFaults();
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
