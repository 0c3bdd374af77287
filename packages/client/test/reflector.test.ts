import assert from 'node:assert/strict';
import { ConfigMap } from '@keelson/resource/kinds';
import { until } from '../../../test/support/until.js';
import { currentVersion, isNewer, listAndWatch, openConnection, type Connection } from '../src/index.js';
import type { ReflectorOptions } from '../src/watch/reflector.js';
import { configMap, namespace, relay, useCluster } from './support/fixture.js';
import { record } from './support/recording.js';
import { admin, silent } from './support/server.js';

describe('listAndWatch', () => {
  useCluster();
  let connection: Connection;
  beforeEach(() => void (connection = openConnection({ kubeconfig: relay.kubeconfig, log: silent })));
  afterEach(() => connection.close());

  function start(options: Partial<ReflectorOptions> = {}) {
    const { events } = record(listAndWatch(connection, { kind: ConfigMap, namespace, ...options }));
    const types = () => events.map(({ type }) => type).filter((type) => type !== 'BOOKMARK');
    return { events, types, reached: (type: string) => until(() => types().some((each) => each === type)) };
  }

  it('lists and then watches, whether or not the server streams lists', async () => {
    await admin.create(configMap('a'));
    const { types, reached } = start();
    await reached('watching');
    assert.deepEqual(types().slice(types().lastIndexOf('listing')), [
      'listing',
      'item',
      'listed',
      'watching',
    ]);
    assert.ok(!types().includes('failed'));
  });

  it('asks for a streaming list only until one is refused', async () => {
    const statusError = relay.fail(({ query }) => query.has('sendInitialEvents'), { code: 422 });
    await start().reached('watching');
    await start().reached('watching');
    assert.equal(statusError.hits, 1);
  });

  it('does not take a bad selector for a server without streaming lists', async () => {
    relay.fail({ resource: 'configmaps' }, { code: 400 });
    await start().reached('failed');
    assert.equal(connection.discovery.servesStreamingLists, true);
  });

  it('replaces a watch that has stalled', async () => {
    const { events, types, reached } = start({ stallTimeout: 500 });
    await reached('watching');
    events.length = 0;
    relay.stallWatches();
    await admin.create(configMap('a'));
    await reached('ADDED');
    assert.deepEqual(types(), ['failed', 'watching', 'ADDED']);
  });

  it('reports a watch that closes as it opens, and recovers', async () => {
    connection.discovery.servesStreamingLists = false;
    relay.closeEmpty({ verb: 'watch' }, { times: 1 });
    const { events, reached } = start();
    await reached('failed');
    assert.match(
      events.find((event) => event.type === 'failed')!.error.message,
      /closed as soon as it opened/,
    );
    await admin.create(configMap('a'));
    await reached('ADDED');
  });

  it('gives metadata alone, under the real kind', async () => {
    const { apiVersion, kind, metadata } = await admin.create(configMap('a'));
    const { events, reached } = start({ metadataOnly: true });
    await reached('watching');
    const b = await admin.create(configMap('b'));
    await reached('ADDED');
    const objects = events.flatMap((event) =>
      event.type === 'item' || event.type === 'ADDED' ? [event.object] : [],
    );
    assert.deepEqual(objects, [
      { apiVersion, kind, metadata },
      { apiVersion, kind, metadata: b.metadata },
    ]);
  });

  it('has a current version that is not behind the last write', async () => {
    const resource = await connection.discovery.resolve(ConfigMap);
    const { metadata } = await admin.create(configMap('a'));
    const version = await currentVersion(connection, { resource, namespace });
    assert.match(version, /^\d+$/);
    assert.equal(isNewer(metadata.resourceVersion, version), false);
  });
});
