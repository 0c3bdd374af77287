// A database: a StatefulSet with a configuration file, a user's Secret, certificates and a Service.
import { checksum, defineResource, Reconciler, TerminalError } from 'keelson';
import type { Context, ObjectOf } from 'keelson';
import { ConfigMap, Secret, Service, StatefulSet } from 'keelson/kinds';
import * as z from 'zod';
import { changing, recreating, type Operator } from '../cases.js';
import { api, buildPods, nameSchema, refuseInvalid } from '../parts.js';

export const Database = defineResource({
  ...api,
  kind: 'Database',
  spec: z.object({
    maxConnections: z.int().min(1).max(1000).default(100),
    compatibility: z.string().optional().describe('The major and minor version whose features are on.'),
    user: nameSchema.default('admin'),
    tls: z.object({ issuer: z.object({ name: nameSchema }).optional() }).optional(),
    storageClass: nameSchema.optional(),
    serviceAnnotations: z.record(z.string(), z.string()).optional(),
  }),
});
export type Database = ObjectOf<typeof Database>;

export const versionPattern = /^\d+\.\d+$/;

export class DatabaseReconciler extends Reconciler<Database> {
  readonly kind = Database;
  override readonly owns = [ConfigMap, Secret, Service, StatefulSet];

  async reconcile(database: Database, context: Context<Database>): Promise<void> {
    await this.ownAll(database, context).catch(refuseInvalid);
    await context.prune();
  }

  private async ownAll(database: Database, context: Context<Database>): Promise<void> {
    const { metadata, spec } = database;
    const storageClass = await this.chooseStorageClass(database, context);
    const compatibility = await this.chooseCompatibility(database, context);
    const data = { 'server.conf': `max_connections=${spec.maxConnections}\ncompatibility=${compatibility}` };
    await context.own(ConfigMap.make({ metadata: { name: metadata.name }, data }));
    await this.ownUser(database, context);
    if (spec.tls) await this.ownCertificates(database, this.chooseIssuer(spec.tls), context);
    await this.ownService(database, context);
    await context.own(buildStatefulSet(metadata.name, storageClass, this.annotatePods(data)));
  }

  protected async chooseStorageClass({ metadata, spec }: Database, { client }: Context<Database>) {
    const set = await client.find(StatefulSet, metadata);
    if (set && getStorageClass(set) !== spec.storageClass)
      throw new TerminalError('The storage class of existing volumes cannot change.');
    return spec.storageClass;
  }

  protected async chooseCompatibility({ spec }: Database, _context: Context<Database>): Promise<string> {
    const { compatibility = '7.0' } = spec;
    if (!versionPattern.test(compatibility)) throw new TerminalError('compatibility has to look like 7.0.');
    return compatibility;
  }

  protected chooseIssuer({ issuer }: { issuer?: { name: string } }): string {
    return issuer?.name ?? 'self-signed';
  }

  /** The server reads its file only as it starts, so a new file has to restart the pods. */
  protected annotatePods(config: Record<string, string>): Record<string, string> {
    return { 'score.example.com/config': checksum(config) };
  }

  protected async ownUser(database: Database, { own }: Context<Database>): Promise<void> {
    await own(buildUser(database));
  }

  protected async ownCertificates({ metadata }: Database, issuer: string, { own }: Context<Database>) {
    for (const use of ['clients', 'peers'])
      await own(Secret.make({ metadata: { name: `${metadata.name}-tls-${use}` }, stringData: { issuer } }));
  }

  protected async ownService({ metadata: { name }, spec }: Database, { own }: Context<Database>) {
    await own(
      Service.make({
        metadata: { name, annotations: spec.serviceAnnotations },
        spec: { selector: { app: name }, ports: [{ port: 5432 }] },
      }),
    );
  }
}

export function getStorageClass(set: StatefulSet): string | undefined {
  return set.spec.volumeClaimTemplates?.[0]?.spec?.storageClassName;
}

export function buildUser({ metadata: { namespace, name }, spec: { user } }: Database) {
  return Secret.make({ metadata: { namespace, name: `${name}-user-${user}` }, stringData: { user } });
}

function buildStatefulSet(
  name: string,
  storageClassName: string | undefined,
  annotations: Record<string, string>,
) {
  const volumeMounts = [
    { name: 'data', mountPath: '/data' },
    { name: 'config', mountPath: '/etc/server.conf', subPath: 'server.conf' },
  ];
  const volumes = [{ name: 'config', configMap: { name } }];
  return StatefulSet.make({
    metadata: { name },
    spec: {
      serviceName: name,
      ...buildPods(name, { annotations, container: { volumeMounts }, pod: { volumes } }),
      volumeClaimTemplates: [
        {
          metadata: { name: 'data' },
          spec: {
            storageClassName,
            accessModes: ['ReadWriteOnce'],
            resources: { requests: { storage: '1Gi' } },
          },
        },
      ],
    },
  });
}

export const database: Operator = {
  name: 'database',
  kind: Database,
  components: () => [new DatabaseReconciler()],
  sample: (namespace) =>
    Database.make({
      metadata: { namespace, name: 'orders' },
      spec: { tls: { issuer: { name: 'company' } } },
    }),
  scenarios: [changing({ maxConnections: 200 }), recreating],
};
