// A message broker of one pod, whose volume can grow. Its StatefulSet really makes the pod and the claim.
import { allow, celRule, checksum, compareQuantities, defineResource, mergePatch, Reconciler } from 'keelson';
import type { Client, Context, Draft, ObjectOf } from 'keelson';
import { ConfigMap, PersistentVolumeClaim, StatefulSet } from 'keelson/kinds';
import * as z from 'zod';
import { changing, type Operator } from '../cases.js';
import { api, buildPods, nameSchema } from '../parts.js';

export const Broker = defineResource({
  ...api,
  kind: 'Broker',
  spec: z.object({
    gibibytes: z.int().min(1).max(100).check(celRule('self >= oldSelf', 'cannot shrink')),
    logLevel: z.enum(['info', 'debug']).default('info'),
    nodePool: nameSchema.optional(),
  }),
  status: z.object({ ready: z.boolean().optional() }),
});
export type Broker = ObjectOf<typeof Broker>;

export class BrokerReconciler extends Reconciler<Broker> {
  readonly kind = Broker;
  override readonly owns = [ConfigMap, StatefulSet];
  override readonly permissions = [allow(PersistentVolumeClaim, ['list', 'patch'])];

  async reconcile(broker: Broker, context: Context<Broker>): Promise<void> {
    const { client, own, setStatus } = context;
    await this.ownConfig(broker, context);
    const existing = await client.find(StatefulSet, broker.metadata);
    // The end of a deletion starts the next reconcile.
    if (existing?.metadata.deletionTimestamp || (await this.resize(broker, existing, client))) return;
    const set = await own(this.buildStatefulSet(broker));
    setStatus({ ready: set.status?.readyReplicas === 1 });
  }

  protected async ownConfig({ metadata: { name }, spec }: Broker, { own }: Context<Broker>): Promise<void> {
    await own(ConfigMap.make({ metadata: { name }, data: { LOG_LEVEL: spec.logLevel } }));
  }

  /** Claim templates are immutable, so the StatefulSet has to be made again. Returns whether it was deleted for that. */
  protected async resize(broker: Broker, set: StatefulSet | undefined, client: Client): Promise<boolean> {
    await growClaims(broker, client);
    if (!set || compareQuantities(getTemplateSize(set), getSize(broker)) >= 0) return false;
    await client.delete(set, { propagationPolicy: 'Orphan' });
    return true;
  }

  protected buildStatefulSet(broker: Broker): Draft<StatefulSet> {
    const { name } = broker.metadata;
    const { logLevel, nodePool } = broker.spec;
    const resources = { requests: { storage: getSize(broker) } };
    return StatefulSet.make({
      metadata: { name },
      spec: {
        serviceName: name,
        replicas: 1,
        // With the default policy, a pod that never gets ready also blocks the change that would mend it.
        podManagementPolicy: 'Parallel',
        ...buildPods(name, {
          annotations: { 'score.example.com/config': checksum(logLevel) },
          container: {
            envFrom: [{ configMapRef: { name } }],
            volumeMounts: [{ name: 'data', mountPath: '/data' }],
          },
          pod: { nodeSelector: nodePool ? { pool: nodePool } : undefined },
        }),
        volumeClaimTemplates: [
          { metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'], resources } },
        ],
      },
    });
  }
}

export function getSize({ spec }: Broker): string {
  return `${spec.gibibytes}Gi`;
}

export function getTemplateSize({ spec }: StatefulSet): string | number {
  return spec.volumeClaimTemplates![0]!.spec!.resources!.requests!.storage!;
}

export async function growClaims(broker: Broker, client: Client): Promise<void> {
  const { namespace, name } = broker.metadata;
  const storage = getSize(broker);
  for (const claim of await client.list(PersistentVolumeClaim, {
    namespace,
    labels: { app: name },
    live: true,
  }))
    if (compareQuantities(claim.spec.resources!.requests!.storage!, storage) < 0)
      await client.patch(claim, mergePatch({ spec: { resources: { requests: { storage } } } }));
}

export const broker: Operator = {
  name: 'broker',
  kind: Broker,
  workloads: true,
  components: () => [new BrokerReconciler()],
  sample: (namespace) => Broker.make({ metadata: { namespace, name: 'mail' }, spec: { gibibytes: 1 } }),
  scenarios: [changing({ gibibytes: 2 }, { logLevel: 'debug' })],
};
