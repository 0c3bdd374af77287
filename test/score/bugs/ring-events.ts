// Bugs in what the ring's operator sees, or fails to see.
import { Reconciler, type Client, type Context, type ObjectKey } from 'keelson';
import { PersistentVolumeClaim, Pod } from 'keelson/kinds';
import type { Bug } from '../cases.js';
import { getMembership } from '../operators/membership.js';
import { remove, Ring, ring, RingReconciler } from '../operators/ring.js';
import { FirstList } from './first-list.js';

/** Deletes the claim of a surplus server when it hears that the pod is gone. */
class ClaimSweeper extends Reconciler<Pod> {
  readonly kind = Pod;
  override readonly name = 'claim-sweeper';

  reconcile() {
    // Only deletions matter.
  }

  override async deleted({ namespace, name }: ObjectKey, { client }: Context) {
    const [, ringName, ordinal] = /^(.*)-(\d+)$/.exec(name)!;
    const object = await client.find(Ring, { namespace, name: ringName! });
    if (object && Number(ordinal) >= object.spec.size)
      await remove(PersistentVolumeClaim, object, Number(ordinal), client);
  }
}

export const ringEventBugs: Bug[] = [
  {
    base: ring,
    source: 'instaclustr/cassandra-operator#402',
    class: 'stale state',
    summary: "the deletion of an earlier ring of the same name deletes this one's claims",
    components: () => [
      new (class extends RingReconciler {
        private readonly firstList = new FirstList();

        override reconcile(object: Ring, context: Context<Ring>) {
          const { namespace, name } = object.metadata;
          return this.firstList.read(object, context.client, (seen) =>
            seen?.metadata.deletionTimestamp
              ? context.client.deleteAllOf(PersistentVolumeClaim, { namespace, labels: { app: name } })
              : super.reconcile(object, context),
          );
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'pravega/zookeeper-operator#314',
    class: 'stale state',
    summary: "a past with a smaller size deletes a server's pod and claim",
    components: () => [
      new (class extends RingReconciler {
        private readonly firstList = new FirstList();

        override reconcile(object: Ring, context: Context<Ring>) {
          return this.firstList.read(object, context.client, (seen) =>
            super.reconcile(seen ?? object, context),
          );
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'instaclustr/cassandra-operator#398',
    class: 'unobserved state',
    summary: "a claim is deleted only if its pod's deletion is seen",
    components: () => [
      new (class extends RingReconciler {
        override async retire(object: Ring, ordinal: number, client: Client) {
          getMembership(object.metadata).leave(ordinal);
          await remove(Pod, object, ordinal, client);
        }
      })(),
      new ClaimSweeper(),
    ],
  },
  {
    base: ring,
    source: 'rabbitmq/cluster-operator#758',
    class: 'unobserved state',
    summary: 'scaling down is ignored, so the size depends on which sizes were seen',
    components: () => [
      new (class extends RingReconciler {
        override reconcile(object: Ring, context: Context<Ring>) {
          const size = Math.max(object.spec.size, getMembership(object.metadata).list().length);
          return super.reconcile({ ...object, spec: { ...object.spec, size } }, context);
        }
      })(),
    ],
  },
];
