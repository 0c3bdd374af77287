import assert from 'node:assert/strict';
import { ApiClient, mergePatch, openConnection } from '@keelson/client';
import { Lease } from '@keelson/resource/kinds';
import { admin, afterTest, kubeconfig, log, namespace, relay } from '../../../test/support/cluster.js';
import { until } from '../../../test/support/until.js';
import { LeaseTable } from '../src/leases/lease-table.js';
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

async function openTable(): Promise<LeaseTable> {
  const connection = openConnection({ kubeconfig, log });
  const context = {
    ...resolveTiming('test', {}),
    client: new ApiClient(connection),
    server: connection.server,
    namespace,
    identity: 'us',
    log,
  };
  const table = new LeaseTable(context, { labels }, () => undefined);
  afterTest(() => connection.server.transport.close());
  await table.open();
  return table;
}

// A released Lease is never written again, so nothing would correct the mistake before it ran out.
describe('old news of a Lease does not hide its release', () => {
  it('when it comes from a slow list', async () => {
    const lease = await createHeld('a');
    const table = await openTable();
    const slow = relay.holdResponse({ verb: 'list' });
    const refreshing = table.refresh(new AbortController().signal);
    await until(() => slow.hits === 1);
    await release(lease);
    await createHeld('new');
    await until(() => table.get('new'));
    slow.remove();
    await refreshing;
    assert.deepEqual([table.freeIn('a'), table.get('new')!.isDeleted], [0, false]);
  });

  it('when it comes from a slow write', async () => {
    const lease = await createHeld('a');
    const table = await openTable();
    await release(lease);
    await until(() => table.freeIn('a') === 0);
    table.note(lease);
    assert.equal(table.freeIn('a'), 0);
  });
});
