// What `explore` needs to know of each example.
import type { Component, KubeObject, Resource } from 'keelson';
import { ConversionWebhook, withOwner } from 'keelson';
import { ConfigMap, Deployment, Namespace, Node, Pod, Secret, StorageClass } from 'keelson/kinds';
import type { ExploreOptions, TestEnvironment } from 'keelson/testing';
import { Bucket } from '../../examples/bucket/src/api.js';
import { BucketReconciler, credentialsNamespace } from '../../examples/bucket/src/reconciler.js';
import { LoopbackCloud } from '../../examples/bucket/test/loopback-cloud.js';
import { CacheCluster } from '../../examples/cache-cluster/src/api.js';
import { CacheClusterReconciler } from '../../examples/cache-cluster/src/reconciler.js';
import { CacheClusterValidator } from '../../examples/cache-cluster/src/validator.js';
import { CronJob } from '../../examples/cronjob/src/api/index.js';
import { CronJobReconciler } from '../../examples/cronjob/src/reconciler.js';
import { CronJobDefaulter, CronJobValidator } from '../../examples/cronjob/src/webhooks.js';
import { NodeDrain } from '../../examples/node-drainer/src/api.js';
import { NodeDrainReconciler } from '../../examples/node-drainer/src/reconciler.js';
import { ScheduledScaler } from '../../examples/scheduled-scaler/src/api.js';
import { ScheduledScalerReconciler } from '../../examples/scheduled-scaler/src/reconciler.js';
import { Website } from '../../examples/website/src/api.js';
import { WebsiteReconciler } from '../../examples/website/src/reconciler.js';

export const cloud = new LoopbackCloud();
export const crds: Resource[] = [Website, CronJob, ScheduledScaler, NodeDrain, CacheCluster, Bucket];

const metadata = { name: 'a' };
const containers = [{ name: 'main', image: 'busybox' }];
const labels = { app: 'a' };

export async function prepareCluster(env: TestEnvironment): Promise<void> {
  const { client } = env;
  await cloud.start();
  await env.run(new ConversionWebhook(CronJob));
  await client.create(Namespace.make({ metadata: { name: credentialsNamespace } }));
  const account = {
    namespace: credentialsNamespace,
    name: 'default',
    annotations: { 'storage.example.com/namespaces': '' },
  };
  await client.create(Secret.make({ metadata: account, stringData: { token: cloud.token } }));
  const standard = {
    name: 'standard',
    annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
  };
  await client.create(
    StorageClass.make({ metadata: standard, provisioner: 'example.com/disk', allowVolumeExpansion: true }),
  );
}

type Example = Omit<ExploreOptions, 'components'> & {
  components: () => Component[];
  needsWorkloads?: boolean;
};

export function listExamples(env: () => TestEnvironment) {
  return {
    website: {
      components: () => [new WebsiteReconciler()],
      sample: Website.make({ metadata, spec: { html: 'hi' } }),
    },
    cronjob: {
      components: () => [new CronJobReconciler(), new CronJobDefaulter(), new CronJobValidator()],
      sample: CronJob.make({
        metadata,
        spec: { schedule: { cron: '0 * * * *' }, job: { template: { spec: { containers } } } },
      }),
      // Before the object exists, so that no Job falls due in one run and not in another.
      setUp: () => env().clock.set(0),
    },
    'scheduled-scaler': {
      components: () => [new ScheduledScalerReconciler([Deployment])],
      sample: ScheduledScaler.make({
        metadata,
        spec: {
          target: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'a' },
          steps: [{ cron: '0 8 * * *', replicas: 3 }],
        },
      }),
      // A former target rightly keeps its size.
      fixed: ['spec.target'],
      setUp: ({ client, namespace }) => {
        env().clock.set(Date.UTC(2100, 0, 1, 12));
        const spec = {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers } },
        };
        return client.create(Deployment.make({ metadata: { namespace, name: 'a' }, spec }));
      },
    },
    'node-drainer': {
      needsWorkloads: true,
      components: () => [new NodeDrainReconciler()],
      sample: (namespace) => NodeDrain.make({ metadata, spec: { nodeName: namespace } }),
      fixed: ['spec.nodeName'],
      // It matters only for a pod that has no controller.
      withoutEffect: ['spec.force'],
      async setUp({ client, namespace }) {
        await env().nodes.add(namespace);
        const owner = await client.create(ConfigMap.make({ metadata: { namespace, name: 'a' } }));
        const pod = Pod.make({
          metadata: { namespace, name: 'a' },
          spec: { nodeName: namespace, containers },
        });
        await client.create(withOwner(pod, owner));
      },
      externalState: async ({ client, namespace }) => ({
        isCordoned: (await client.get(Node, { name: namespace })).spec.unschedulable ?? false,
      }),
    },
    'cache-cluster': {
      needsWorkloads: true,
      components: () => [new CacheClusterReconciler(), new CacheClusterValidator()],
      sample: CacheCluster.make({ metadata, spec: { config: { maxmemory: '1gb' } } }),
      // An upgrade waits for a Job, which a simulated node never ends.
      fixed: ['spec.image'],
      setUp: () => env().nodes.onExec(() => ({})),
      mask: (object: KubeObject & { status?: unknown }) => {
        // The claims of pods that have gone are kept, and count.
        if (object.kind === 'CacheCluster') delete (object.status as { storage?: string }).storage;
      },
    },
    bucket: {
      components: () => [new BucketReconciler(cloud.url)],
      sample: Bucket.make({ metadata }),
      // Retain leaves the bucket on purpose, and another account has no credentials.
      fixed: ['spec.deletionPolicy', 'spec.account'],
      setUp: () => cloud.reset(),
      externalState: () => cloud.buckets,
    },
  } satisfies Record<string, Example>;
}
