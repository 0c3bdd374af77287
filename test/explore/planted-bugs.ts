// Bugs of the kinds that the papers on Acto and Sieve report, each planted in an example by changing what its reconciler gets.
import {
  checksum,
  mergePatch,
  predicate,
  type Context,
  type KubeObject,
  type Reconciler,
  type Result,
} from 'keelson';
import { ConfigMap, Deployment, Service, StatefulSet } from 'keelson/kinds';
import type { ExploreOptions } from 'keelson/testing';
import type { Bucket } from '../../examples/bucket/src/api.js';
import type { CacheCluster } from '../../examples/cache-cluster/src/api.js';
import type { CronJob } from '../../examples/cronjob/src/api/index.js';
import type { ScheduledScaler } from '../../examples/scheduled-scaler/src/api.js';
import type { Website } from '../../examples/website/src/api.js';
import { cloud, type listExamples } from './examples.js';

export interface PlantedBug {
  example: keyof ReturnType<typeof listExamples>;
  bug: string;
  plant: (reconciler: Reconciler) => void;
  /** What `explore` has to say. */
  finding: RegExp;
  options?: Partial<ExploreOptions>;
}

type Original<T extends KubeObject> = (object: T, changed?: Partial<Context<T>>) => Promise<Result>;

const around =
  <T extends KubeObject>(
    wrapper: (original: Original<T>, object: T, context: Context<T>) => Promise<Result>,
  ) =>
  (reconciler: Reconciler) => {
    const reconcile = reconciler.reconcile.bind(reconciler);
    reconciler.reconcile = (object, context) =>
      wrapper(
        async (given, changed) => reconcile(given, { ...context, ...changed }),
        object as T,
        context as Context<T>,
      );
  };

/** Replaces `own` for one kind. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters
const owning = <T extends KubeObject, D extends KubeObject>(
  { kind }: { kind: string },
  replacement: (dependent: D, owner: T, context: Context<T>, options?: object) => Promise<unknown>,
) =>
  around<T>((original, owner, context) => {
    const own = (dependent: KubeObject, options?: object) =>
      dependent.kind === kind
        ? replacement(dependent as D, owner, context, options)
        : context.own(dependent, options);
    return original(owner, { own } as Partial<Context<T>>);
  });

const withSpec = <T extends KubeObject & { spec: object }>(object: T, changed: Partial<T['spec']>): T => ({
  ...object,
  spec: { ...object.spec, ...changed },
});

/** With real rollouts, the changes of a pod template alone outlast the budget. */
const withoutTemplate = { fixed: ['spec.image', 'spec.podTemplate'] };

const past = /differs from that of a new object/;

export const plantedBugs: PlantedBug[] = [
  {
    example: 'website',
    bug: 'a ConfigMap is named after its content, and never pruned',
    plant: owning<Website, ConfigMap>(ConfigMap, (page, _, { own }) =>
      own({ ...page, metadata: { name: checksum(page.data) } }),
    ),
    finding: /should not exist/,
  },
  {
    example: 'website',
    bug: 'zero replicas is taken for "not set"',
    plant: owning<Website, Deployment>(Deployment, async (server, site, { own, client }) => {
      const before = await client.find(Deployment, site.metadata);
      return own(withSpec(server, { replicas: site.spec.replicas || (before?.spec.replicas ?? 0) }));
    }),
    finding: /spec.replicas is 1, and should be 0/,
  },
  {
    example: 'website',
    bug: 'a generation that was observed is skipped',
    plant: around<Website>(async (original, site) =>
      site.status?.observedGeneration === site.metadata.generation ? undefined : original(site),
    ),
    finding: /hand edit of .* is not repaired/,
  },
  {
    example: 'website',
    bug: "a predicate hides changes to a kind's content",
    plant: (reconciler) =>
      void Object.assign(reconciler, { predicates: [predicate(Service, ({ type }) => type !== 'updated')] }),
    finding: /of Service .* is not repaired/,
  },
  {
    example: 'website',
    bug: 'a Service has no owner reference',
    plant: owning<Website, Service>(Service, (service, { metadata: { namespace } }, { client }) =>
      client.apply({ ...service, metadata: { ...service.metadata, namespace } }),
    ),
    finding: /Service <namespace>\/a is still there/,
  },
  {
    example: 'website',
    bug: 'an empty page throws',
    plant: around<Website>((original, site) =>
      original(withSpec(site, { html: site.spec.html[0]!.toUpperCase() })),
    ),
    finding: /keeps throwing[^]*spec.html = ""/,
  },
  {
    example: 'cache-cluster',
    options: withoutTemplate,
    bug: 'the config is merged into the old one, so a removed key stays',
    plant: owning<CacheCluster, ConfigMap>(ConfigMap, async (config, cluster, { own, client }) => {
      const before = await client.find(ConfigMap, cluster.metadata);
      return own({ ...config, data: { ...before?.data, ...cluster.spec.config } });
    }),
    finding: past,
  },
  {
    example: 'cache-cluster',
    options: withoutTemplate,
    bug: 'a selector, which is immutable, holds a value from the spec',
    plant: owning<CacheCluster, StatefulSet>(StatefulSet, (set, { spec }, { own }, options) => {
      for (const labels of [set.spec.selector.matchLabels!, set.spec.template.metadata!.labels!])
        labels.size = String(spec.replicas);
      return own(set, options);
    }),
    finding: /keeps throwing[^]*spec.replicas/,
  },
  {
    example: 'cache-cluster',
    options: withoutTemplate,
    bug: 'it never scales down',
    plant: around<CacheCluster>((original, cluster) =>
      original(
        withSpec(cluster, { replicas: Math.max(cluster.spec.replicas, cluster.status?.replicas ?? 0) }),
      ),
    ),
    finding: /spec.replicas is \d, and should be/,
  },
  {
    example: 'bucket',
    bug: 'versioning can be turned on, but not off',
    plant: around<Bucket>((original, bucket) =>
      original(
        withSpec(bucket, {
          versioning: bucket.spec.versioning || cloud.buckets.some(({ versioning }) => versioning),
        }),
      ),
    ),
    finding: /versioning is true, and should be false/,
  },
  {
    example: 'bucket',
    bug: 'the finalizer forgets a bucket that has a quota',
    plant: (reconciler) => {
      const finalize = reconciler.finalize!.bind(reconciler);
      reconciler.finalize = (bucket, context) =>
        (bucket as Bucket).spec.quota ? undefined : finalize(bucket, context);
    },
    finding: /leaves something behind[^]*spec.quota/,
  },
  {
    example: 'bucket',
    bug: 'only the status records a create',
    plant: around<Bucket>((original, bucket) => {
      const tag = cloud.buckets.find(({ id }) => id === bucket.status?.id)?.tag;
      // The first bucket can be found by the finalizer, but no later reconcile looks for it.
      const uid = tag ?? (cloud.buckets.length === 0 ? bucket.metadata.uid : crypto.randomUUID());
      return original({ ...bucket, metadata: { ...bucket.metadata, uid } });
    }),
    finding: /leaves something behind[^]*crash check's fault/,
    options: { crashes: true },
  },
  {
    example: 'cronjob',
    bug: 'a condition is set on suspending, and never removed',
    plant: around<CronJob>((original, cronJob, { setCondition }) => {
      if (cronJob.spec.suspend) setCondition({ type: 'Suspended', status: 'True', reason: 'Asked' });
      return original(cronJob);
    }),
    finding: past,
  },
  {
    example: 'scheduled-scaler',
    bug: 'a step that was taken is not taken again for a new spec',
    plant: around<ScheduledScaler>((original, scaler) =>
      original({ ...scaler, status: { ...scaler.status, observedGeneration: scaler.metadata.generation! } }),
    ),
    finding: past,
  },
  {
    example: 'node-drainer',
    bug: 'the node stays cordoned',
    plant: (reconciler) => void (reconciler.finalize = () => undefined),
    finding: /isCordoned is true, and should be false/,
  },
  {
    example: 'cronjob',
    bug: 'each reconcile writes a new annotation',
    plant: around<CronJob>(async (original, cronJob, { client }) => {
      if (cronJob.spec.concurrencyPolicy === 'Forbid')
        await client.patch(
          cronJob,
          mergePatch({ metadata: { annotations: { checked: crypto.randomUUID() } } }),
        );
      return original(cronJob);
    }),
    finding: /annotations.checked[^]*Forbid/,
  },
];
