// A ring of storage servers. Each has a pod and a claim, and has to join and leave the ring.
import { defineResource, Reconciler } from 'keelson';
import type { Client, Context, ObjectOf } from 'keelson';
import { PersistentVolumeClaim, Pod } from 'keelson/kinds';
import * as z from 'zod';
import { changing, recreating, type Operator } from '../cases.js';
import { api, buildPods } from '../parts.js';
import { getMembership } from './membership.js';

export const Ring = defineResource({
  ...api,
  kind: 'Ring',
  spec: z.object({ size: z.int().min(1).max(3), version: z.enum(['4', '5']).default('4') }),
  status: z.object({ members: z.array(z.int()).optional(), leaving: z.int().optional() }),
});
export type Ring = ObjectOf<typeof Ring>;

export class RingReconciler extends Reconciler<Ring> {
  readonly kind = Ring;
  override readonly owns = [Pod, PersistentVolumeClaim];

  async reconcile(ring: Ring, context: Context<Ring>): Promise<void> {
    await this.shrink(ring, context);
    for (let ordinal = 0; ordinal < ring.spec.size; ordinal++) await this.admit(ring, ordinal, context);
    this.report(ring, context);
  }

  override finalize({ metadata }: Ring): void {
    const membership = getMembership(metadata);
    for (const ordinal of membership.list()) membership.leave(ordinal);
  }

  protected async shrink(ring: Ring, { client }: Context<Ring>): Promise<void> {
    for (let ordinal = 2; ordinal >= ring.spec.size; ordinal--) await this.retire(ring, ordinal, client);
  }

  /** The claim goes first, so that a server that has left never comes back on its old disk. */
  protected async retire(ring: Ring, ordinal: number, client: Client): Promise<void> {
    await remove(PersistentVolumeClaim, ring, ordinal, client);
    getMembership(ring.metadata).leave(ordinal);
    await remove(Pod, ring, ordinal, client);
  }

  protected async admit(ring: Ring, ordinal: number, { client, own }: Context<Ring>): Promise<void> {
    const key = getKey(ring, ordinal);
    const old = await client.find(PersistentVolumeClaim, key);
    if (old?.metadata.deletionTimestamp) return this.retire(ring, ordinal, client);

    const { metadata, spec } = buildPods(ring.metadata.name, {
      container: { image: `ring:${ring.spec.version}` },
      pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: key.name } }] },
    }).template;
    const claim = await own(
      PersistentVolumeClaim.make({
        metadata: { ...metadata, ...key },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      }),
    );
    await own(Pod.make({ metadata: { ...metadata, ...key }, spec: spec! }));
    getMembership(ring.metadata).join(ordinal, claim.metadata.uid);
  }

  protected report({ metadata }: Ring, { setStatus }: Context<Ring>): void {
    setStatus({ members: getMembership(metadata).list().sort() });
  }
}

export function getKey({ metadata: { namespace, name } }: Ring, ordinal: number) {
  return { namespace, name: `${name}-${ordinal}` };
}

export async function remove(
  kind: typeof Pod | typeof PersistentVolumeClaim,
  ring: Ring,
  ordinal: number,
  client: Client,
): Promise<void> {
  const object = await client.find<Pod | PersistentVolumeClaim>(kind, getKey(ring, ordinal));
  if (object && !object.metadata.deletionTimestamp) await client.delete(object);
}

export const ring: Operator = {
  name: 'ring',
  kind: Ring,
  components: () => [new RingReconciler()],
  sample: (namespace) => Ring.make({ metadata: { namespace, name: 'store' }, spec: { size: 2 } }),
  externalState: ({ namespace }) => getMembership({ namespace, name: 'store' }).describe(),
  scenarios: [changing({ size: 1 }), changing({ size: 1 }, { size: 2 }), recreating],
};
