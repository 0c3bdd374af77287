import assert from 'node:assert/strict';
import { ApiClient, listAndWatch, mergePatch, openConnection, type Selection } from '@keelson/client';
import { Lease } from '@keelson/resource/kinds';
import { admin, afterTest, kubeconfig, log, namespace, relay } from '../../../test/support/cluster.js';
import { until } from '../../../test/support/until.js';
import { LeaseInformer } from '../src/leases/lease-informer.js';
import { resolveTiming } from '../src/leases/options.js';

const labels = { set: 'a' };
const createHeld = (name: string) =>
  admin.create(
    Lease.make({
      metadata: { namespace, name, labels },
      spec: { holderIdentity: 'other', leaseDurationSeconds: 600 },
    }),
  );
const release = (lease: Lease) => admin.patch(lease, mergePatch({ spec: { holderIdentity: '' } }));

async function openInformer(): Promise<LeaseInformer> {
  const connection = openConnection({ kubeconfig, log });
  const context = {
    ...resolveTiming('test', {}),
    client: new ApiClient({ connection }),
    watchLeases: (selection: Selection) => listAndWatch(connection, { kind: Lease, namespace, ...selection }),
    clock: connection.clock,
    namespace,
    identity: 'us',
    log,
  };
  const informer = new LeaseInformer(context, { labels }, () => undefined);
  afterTest(() => connection.close());
  await informer.open();
  return informer;
}

// A released Lease is never written again, so nothing would correct the mistake before it ran out.
describe('old news of a Lease does not hide its release', () => {
  it('when it comes from a slow list', async () => {
    const lease = await createHeld('a');
    const informer = await openInformer();
    const slow = relay.holdResponse({ verb: 'list' });
    const refreshing = informer.refresh(new AbortController().signal);
    await until(() => slow.hits === 1);
    await release(lease);
    await createHeld('new');
    await until(() => informer.get('new'));
    slow.remove();
    await refreshing;
    assert.deepEqual([informer.freeIn('a'), informer.get('new')!.isDeleted], [0, false]);
  });

  it('when it comes from a slow write', async () => {
    const lease = await createHeld('a');
    const informer = await openInformer();
    await release(lease);
    await until(() => informer.freeIn('a') === 0);
    informer.note(lease);
    assert.equal(informer.freeIn('a'), 0);
  });
});
