// Correct operators that wait, refuse, or reach beyond their namespace.
import { TerminalError } from 'keelson';
import { ConfigMap, CronJob, Deployment, Namespace, Secret } from 'keelson/kinds';
import * as z from 'zod';
import { deleting } from '../cases.js';
import { buildDeployment, buildPods, nameSchema } from '../parts.js';
import { definePattern } from './define.js';

/** A fake cloud: for each namespace, the settings of its one bucket. */
const buckets = new Map<string, { versioning: boolean }>();

export const decisionPatterns = [
  definePattern({
    name: 'a missing Secret that is reported in a condition',
    kind: 'Gateway',
    spec: z.object({ secretName: nameSchema, replicas: z.int().min(1).max(3).default(1) }),
    sample: { secretName: 'tls' },
    change: { replicas: 2 },
    owns: [Deployment],
    tracks: [Secret],
    setUp: ({ client, namespace }) =>
      client.create(Secret.make({ metadata: { namespace, name: 'tls' }, stringData: { key: 'k' } })),
    async reconcile({ metadata: { name }, spec: { secretName, replicas } }, { own, track, setCondition }) {
      if (!(await track(Secret, { name: secretName }))) {
        setCondition({ type: 'Ready', status: 'False', reason: 'NoSecret' });
        return;
      }
      await own(
        buildDeployment(name, { replicas, pod: { volumes: [{ name: 'tls', secret: { secretName } }] } }),
      );
      setCondition({ type: 'Ready', status: 'True', reason: 'Applied' });
    },
  }),

  definePattern({
    name: 'a cluster-scoped owner with dependents in another namespace',
    kind: 'Team',
    scope: 'Cluster',
    spec: z.object({ contact: nameSchema }),
    sample: { contact: 'ann' },
    change: { contact: 'bob' },
    owns: [Namespace, ConfigMap],
    async reconcile({ metadata, spec: { contact } }, { own }) {
      const namespace = `${metadata.name}-team`;
      await own(Namespace.make({ metadata: { name: namespace } }));
      await own(ConfigMap.make({ metadata: { namespace, name: 'team' }, data: { contact } }));
    },
  }),

  definePattern({
    name: 'a field that matters only when another is on',
    kind: 'Archive',
    spec: z.object({ backups: z.boolean().default(false), backupHour: z.int().min(0).max(23).default(3) }),
    sample: {},
    change: { backups: true },
    owns: [Deployment, CronJob],
    async reconcile({ metadata: { name }, spec }, { own, prune }) {
      await own(buildDeployment(name));
      const { template } = buildPods(`${name}-backup`, { pod: { restartPolicy: 'Never' } });
      const backup = { schedule: `0 ${spec.backupHour} * * *`, jobTemplate: { spec: { template } } };
      if (spec.backups) await own(CronJob.make({ metadata: { name }, spec: backup }));
      await prune();
    },
  }),

  definePattern({
    name: 'a TerminalError for one value',
    kind: 'Cache',
    spec: z.object({ eviction: z.enum(['lru', 'lfu', 'random']) }),
    sample: { eviction: 'lru' },
    change: { eviction: 'lfu' },
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec: { eviction } }, { own }) {
      if (eviction === 'random') throw new TerminalError('Random eviction is no longer supported.');
      await own(buildDeployment(name, { container: { args: [`--eviction=${eviction}`] } }));
    },
  }),

  definePattern({
    name: 'a finalizer for a bucket outside the cluster',
    kind: 'Bucket',
    spec: z.object({ versioning: z.boolean().default(false), retain: z.boolean().default(false) }),
    sample: {},
    change: { versioning: true },
    moreScenarios: [deleting],
    // It rightly leaves something behind.
    fixed: ['spec.retain'],
    externalState: ({ namespace }) => buckets.get(namespace) ?? null,
    async reconcile({ metadata: { namespace, name }, spec: { versioning } }, { setStatus }) {
      buckets.set(namespace, { versioning });
      setStatus({ id: `${namespace}.${name}` });
    },
    finalize({ metadata, spec }) {
      if (!spec.retain) buckets.delete(metadata.namespace);
    },
  }),
];
