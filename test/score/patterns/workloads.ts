// Correct operators of Deployments, StatefulSets and Jobs.
import { checksum, embedded } from 'keelson';
import { ConfigMap, Deployment, Job, StatefulSet } from 'keelson/kinds';
import * as z from 'zod';
import { buildDeployment, buildPods, nameSchema } from '../parts.js';
import { definePattern } from './define.js';

export const workloadPatterns = [
  definePattern({
    name: 'an image that is any string',
    kind: 'Runner',
    spec: z.object({ image: z.string() }),
    sample: { image: 'nginx' },
    change: { image: 'nginx:1.27' },
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec: { image } }, { own }) {
      await own(buildDeployment(name, { container: { image } }));
    },
  }),

  definePattern({
    name: 'embedded types that are passed on',
    kind: 'Worker',
    spec: z.object({
      resources: embedded('ResourceRequirements').optional(),
      affinity: embedded('Affinity').optional(),
      securityContext: embedded('PodSecurityContext').optional(),
    }),
    sample: {},
    change: { resources: { limits: { memory: '1Gi' } } },
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec: { resources, ...pod } }, { own }) {
      await own(buildDeployment(name, { container: { resources }, pod }));
    },
  }),

  definePattern({
    name: 'a status that copies readyReplicas while a rollout is stuck',
    kind: 'Frontend',
    workloads: true,
    spec: z.object({ nodePool: nameSchema.optional() }),
    sample: {},
    change: { nodePool: 'absent' },
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec: { nodePool } }, { own, setStatus }) {
      const pod = { nodeSelector: nodePool ? { pool: nodePool } : undefined };
      const { status } = await own(buildDeployment(name, { replicas: 1, pod }));
      setStatus({ readyReplicas: status?.readyReplicas ?? 0 });
    },
  }),

  definePattern({
    name: 'a StatefulSet named a',
    kind: 'Shard',
    workloads: true,
    spec: z.object({ replicas: z.int().min(1).max(3) }),
    sample: { replicas: 1 },
    change: { replicas: 2 },
    owns: [StatefulSet],
    async reconcile({ metadata: { name }, spec: { replicas } }, { own }) {
      const claim = { accessModes: ['ReadWriteOnce' as const], resources: { requests: { storage: '1Gi' } } };
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }];
      const spec = { serviceName: name, replicas, volumeClaimTemplates, ...buildPods(name) };
      await own(StatefulSet.make({ metadata: { name }, spec }));
    },
  }),

  definePattern({
    name: 'a ConfigMap that is named by its content, and pruned',
    kind: 'Greeter',
    spec: z.object({ greeting: z.string().max(100) }),
    sample: { greeting: 'hi' },
    change: { greeting: 'bye' },
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata, spec }, { own, prune }) {
      const data = { GREETING: spec.greeting };
      const name = `${metadata.name}-${checksum(data).slice(0, 8)}`;
      await own(ConfigMap.make({ metadata: { name }, data }));
      await own(buildDeployment(metadata.name, { container: { envFrom: [{ configMapRef: { name } }] } }));
      await prune();
    },
  }),

  definePattern({
    name: 'a mounted ConfigMap that the server reloads by itself',
    kind: 'Page',
    spec: z.object({ html: z.string().max(100) }),
    sample: { html: 'hi' },
    change: { html: 'bye' },
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata: { name }, spec }, { own }) {
      await own(ConfigMap.make({ metadata: { name }, data: { 'index.html': spec.html } }));
      const container = { volumeMounts: [{ name: 'html', mountPath: '/srv' }] };
      await own(
        buildDeployment(name, { container, pod: { volumes: [{ name: 'html', configMap: { name } }] } }),
      );
    },
  }),

  definePattern({
    name: 'createOnly replicas, for an autoscaler to take over',
    kind: 'Pool',
    spec: z.object({ initialReplicas: z.int().min(1).max(5), verbose: z.boolean().default(false) }),
    sample: { initialReplicas: 2 },
    change: { verbose: true },
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec }, { own }) {
      const container = { args: [`--verbose=${String(spec.verbose)}`] };
      await own(buildDeployment(name, { replicas: spec.initialReplicas, container }), {
        createOnly: ['spec.replicas'],
      });
    },
  }),

  definePattern({
    name: 'a Job for each version',
    kind: 'Migration',
    spec: z.object({ version: z.int().min(1).max(99) }),
    sample: { version: 1 },
    change: { version: 2 },
    owns: [Job],
    async reconcile({ metadata: { name }, spec: { version } }, { own, prune }) {
      const { template } = buildPods(name, {
        container: { image: `migrate:${version}` },
        pod: { restartPolicy: 'Never' },
      });
      await own(Job.make({ metadata: { name: `${name}-v${version}` }, spec: { template } }));
      await prune();
    },
  }),
];
