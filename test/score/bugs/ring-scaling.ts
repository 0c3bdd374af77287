// Bugs in how servers leave the ring.
import type { Client, Context } from 'keelson';
import { PersistentVolumeClaim, Pod } from 'keelson/kinds';
import type { Bug } from '../cases.js';
import { getMembership } from '../operators/membership.js';
import { getKey, remove, ring, RingReconciler, type Ring } from '../operators/ring.js';

/** The ordinals beyond the ring's size that still have a pod, highest first. */
async function findSurplus(object: Ring, client: Client): Promise<number[]> {
  const found = [];
  for (let ordinal = 2; ordinal >= object.spec.size; ordinal--)
    if (await client.find(Pod, getKey(object, ordinal))) found.push(ordinal);
  return found;
}

export const ringScalingBugs: Bug[] = [
  {
    base: ring,
    source: 'pravega/zookeeper-operator#513',
    class: 'system error',
    summary: 'a scale-up that overtakes the clean-up starts a server on a retired disk',
    components: () => [
      new (class extends RingReconciler {
        override async shrink(object: Ring, { client }: Context<Ring>) {
          const isSteady = object.status?.members?.length === object.spec.size;
          for (let ordinal = 2; ordinal >= object.spec.size; ordinal--) {
            getMembership(object.metadata).leave(ordinal);
            await remove(Pod, object, ordinal, client);
            if (isSteady) await remove(PersistentVolumeClaim, object, ordinal, client);
          }
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'Orange-OpenSource/casskop#370',
    class: 'intermediate state',
    summary: 'a crash between deleting a pod and noting that leaves its claim',
    components: () => [
      new (class extends RingReconciler {
        override async shrink(object: Ring, { client, setStatus }: Context<Ring>) {
          const leaving = object.status?.leaving;
          if (leaving !== undefined) await remove(PersistentVolumeClaim, object, leaving, client);
          const [ordinal] = await findSurplus(object, client);
          if (ordinal === undefined) return;
          getMembership(object.metadata).leave(ordinal);
          await remove(Pod, object, ordinal, client);
          setStatus({ leaving: ordinal });
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'konpyutaika/nifikop#79',
    class: 'intermediate state',
    summary: 'a server is recorded only as its pod is made, and only recorded ones can leave',
    components: () => [
      new (class extends RingReconciler {
        override async reconcile(object: Ring, context: Context<Ring>) {
          const { size } = object.spec;
          const recorded = object.status?.members ?? [];
          for (const ordinal of recorded)
            if (ordinal >= size) await this.retire(object, ordinal, context.client);
          const members = new Set(recorded.filter((ordinal) => ordinal < size));
          for (let ordinal = 0; ordinal < size; ordinal++) {
            if (!(await context.client.find(Pod, getKey(object, ordinal)))) members.add(ordinal);
            await this.admit(object, ordinal, context);
          }
          context.setStatus({ members: [...members].sort() });
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'instaclustr/cassandra-operator#400',
    class: 'indirect',
    summary: 'the last server of an unordered list leaves, and the pod of another is deleted',
    components: () => [
      new (class extends RingReconciler {
        override async reconcile(object: Ring, context: Context<Ring>) {
          const { client } = context;
          const membership = getMembership(object.metadata);
          for (const ordinal of await findSurplus(object, client)) {
            if (membership.list().length > ordinal) membership.leave(membership.list().at(-1)!);
            await remove(PersistentVolumeClaim, object, ordinal, client);
            await remove(Pod, object, ordinal, client);
          }
          for (let ordinal = 0; ordinal < object.spec.size; ordinal++)
            await this.admit(object, ordinal, context);
          this.report(object, context);
        }
      })(),
    ],
  },
  {
    base: ring,
    source: 'instaclustr/cassandra-operator#410',
    class: 'indirect',
    summary: 'a server that has left is stranded if the scale-down is taken back before its pod goes',
    components: () => [
      new (class extends RingReconciler {
        override async shrink(object: Ring, { client }: Context<Ring>) {
          const membership = getMembership(object.metadata);
          // A server leaves in one reconcile. The new status starts the next, which deletes its pod.
          for (let ordinal = 2; ordinal >= object.spec.size; ordinal--)
            if (membership.list().includes(ordinal)) membership.leave(ordinal);
            else await this.retire(object, ordinal, client);
        }
      })(),
    ],
  },
];
