// Correct operators whose dependents or status rightly differ from run to run.
import { randomBytes } from 'node:crypto';
import { anywhere, checksum } from 'keelson';
import { ClusterRole, ConfigMap, Deployment, Job, Secret, StatefulSet } from 'keelson/kinds';
import * as z from 'zod';
import { buildDeployment, buildPods, nameSchema } from '../parts.js';
import { definePattern } from './define.js';

export const valuePatterns = [
  definePattern({
    name: 'a Job that is replaced with onImmutable',
    kind: 'Import',
    spec: z.object({ table: nameSchema }),
    sample: { table: 'users' },
    change: { table: 'orders' },
    owns: [Job],
    async reconcile({ metadata: { name }, spec }, { own }) {
      const { template } = buildPods(name, {
        container: { args: [spec.table] },
        pod: { restartPolicy: 'Never' },
      });
      await own(Job.make({ metadata: { name }, spec: { template } }), { onImmutable: 'replace' });
    },
  }),

  definePattern({
    name: 'a StatefulSet that is replaced with onImmutable',
    kind: 'Journal',
    spec: z.object({ gibibytes: z.int().min(1).max(100) }),
    sample: { gibibytes: 1 },
    change: { gibibytes: 2 },
    owns: [StatefulSet],
    async reconcile({ metadata: { name }, spec: { gibibytes } }, { own }) {
      const resources = { requests: { storage: `${gibibytes}Gi` } };
      const volumeClaimTemplates = [
        { metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce' as const], resources } },
      ];
      const spec = { serviceName: name, volumeClaimTemplates, ...buildPods(name) };
      await own(StatefulSet.make({ metadata: { name }, spec }), { onImmutable: 'replace-orphan' });
    },
  }),

  definePattern({
    name: 'a once password, with a URL and a checksum made from it',
    kind: 'Account',
    spec: z.object({ user: nameSchema }),
    sample: { user: 'ann' },
    change: { user: 'bob' },
    owns: [Secret, Deployment],
    async reconcile({ metadata: { name }, spec }, { own }) {
      const stringData = { password: randomBytes(16).toString('hex') };
      const stored = await own(Secret.make({ metadata: { name }, stringData }), { once: true });
      const password = Buffer.from(stored.data?.password ?? '', 'base64').toString();
      const url = { DATABASE_URL: `postgres://${spec.user}:${password}@db:5432` };
      await own(Secret.make({ metadata: { name: `${name}-url` }, stringData: url }));
      const container = { envFrom: [{ secretRef: { name: `${name}-url` } }] };
      await own(buildDeployment(name, { container, annotations: { checksum: checksum(url) } }));
    },
  }),

  definePattern({
    name: 'a checksum that depends on the namespace',
    kind: 'Proxy',
    spec: z.object({ port: z.int().min(1).max(65535) }),
    sample: { port: 80 },
    change: { port: 8080 },
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata: { namespace, name }, spec }, { own }) {
      const data = { UPSTREAM: `backend.${namespace}.svc:${spec.port}` };
      await own(ConfigMap.make({ metadata: { name }, data }));
      const container = { envFrom: [{ configMapRef: { name } }] };
      await own(buildDeployment(name, { container, annotations: { checksum: checksum(data) } }));
    },
  }),

  definePattern({
    name: 'a name that depends on the namespace',
    kind: 'Grant',
    spec: z.object({ resource: z.enum(['nodes', 'namespaces']) }),
    sample: { resource: 'nodes' },
    change: { resource: 'namespaces' },
    owns: [anywhere(ClusterRole)],
    async reconcile({ metadata: { namespace, name }, spec }, { own }) {
      const metadata = { name: `grant-${checksum([namespace, name]).slice(0, 10)}` };
      await own(
        ClusterRole.make({
          metadata,
          rules: [{ apiGroups: [''], resources: [spec.resource], verbs: ['get'] }],
        }),
      );
    },
  }),

  definePattern({
    name: 'a time in the status that is written once',
    kind: 'Trial',
    spec: z.object({ days: z.int().min(1).max(90) }),
    sample: { days: 30 },
    change: { days: 60 },
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec, status }, { own, setStatus, clock }) {
      setStatus({ startedAt: status?.startedAt ?? new Date(clock.now()).toISOString() });
      await own(ConfigMap.make({ metadata: { name }, data: { days: String(spec.days) } }));
    },
  }),
];
