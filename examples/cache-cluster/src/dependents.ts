import { randomBytes } from 'node:crypto';
import { checksum, defineKind, shortenName, strategicMerge, type Draft } from 'keelson';
import { ConfigMap, Job, PodDisruptionBudget, Secret, Service, StatefulSet } from 'keelson/kinds';
import type { EnvVar, PodTemplateSpec } from 'keelson/kinds';
import type { CacheCluster } from './api.js';

export const ServiceMonitor = defineKind({ apiVersion: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor' });

export const clusterLabel = 'cache.example.com/cluster';
/** On the StatefulSet. Its container may have another image, from an override or a mutating webhook. */
export const imageAnnotation = 'cache.example.com/image';
/** On each claim, as the label may hold a shortened name. */
export const ownerAnnotation = 'cache.example.com/owner';

/** A StatefulSet adds up to 11 characters to its name, in a label of its pods. */
export const getName = ({ metadata }: CacheCluster): string => shortenName(metadata.name, 52);

export const getLabels = (cluster: CacheCluster): Record<string, string> => ({
  [clusterLabel]: getName(cluster),
});

const buildMetadata = (cluster: CacheCluster): { name: string; labels: Record<string, string> } => ({
  name: getName(cluster),
  labels: getLabels(cluster),
});

export function buildPassword(cluster: CacheCluster): Draft<Secret> {
  return Secret.make({
    metadata: buildMetadata(cluster),
    stringData: { password: randomBytes(24).toString('hex') },
  });
}

export function buildConfig(cluster: CacheCluster): Draft<ConfigMap> {
  // Quoted, so that a value cannot begin another line.
  const lines = Object.entries(cluster.spec.config).map((words) =>
    words.map((word) => JSON.stringify(word)).join(' '),
  );
  return ConfigMap.make({
    metadata: buildMetadata(cluster),
    data: { 'cache.conf': lines.sort().join('\n') },
  });
}

export function buildService(cluster: CacheCluster): Draft<Service> {
  const spec = { clusterIP: 'None', selector: getLabels(cluster), ports: [{ name: 'cache', port: 6379 }] };
  return Service.make({ metadata: buildMetadata(cluster), spec });
}

export function buildBudget(cluster: CacheCluster): Draft<PodDisruptionBudget> {
  const spec = { maxUnavailable: 1, selector: { matchLabels: getLabels(cluster) } };
  return PodDisruptionBudget.make({ metadata: buildMetadata(cluster), spec });
}

/** It scrapes a container port called "metrics", which an exporter in `podTemplate` can offer. */
export function buildMonitor(cluster: CacheCluster): ReturnType<typeof ServiceMonitor.make> {
  const spec = { selector: { matchLabels: getLabels(cluster) }, endpoints: [{ targetPort: 'metrics' }] };
  return ServiceMonitor.make({ metadata: buildMetadata(cluster), spec });
}

function buildEnv(cluster: CacheCluster): EnvVar[] {
  return [
    { name: 'REDISCLI_AUTH', valueFrom: { secretKeyRef: { name: getName(cluster), key: 'password' } } },
  ];
}

/** Checks that the new version's client can talk to the running pods. Each upgrade has a Job of its own. */
export function buildUpgradeJob(cluster: CacheCluster, from: string): Draft<Job> {
  const { image } = cluster.spec;
  const name = shortenName(`${getName(cluster)}-upgrade-${checksum([from, image]).slice(0, 8)}`);
  const command = ['valkey-cli', '-e', '-h', getName(cluster), 'save'];
  const containers = [{ name: 'check', image, command, env: buildEnv(cluster) }];
  return Job.make({
    metadata: { name },
    spec: { backoffLimit: 0, template: { spec: { restartPolicy: 'Never', containers } } },
  });
}

export function buildTemplate(cluster: CacheCluster, image: string): PodTemplateSpec {
  const container = {
    name: 'cache',
    image,
    args: ['/etc/cache/cache.conf', '--requirepass', '$(REDISCLI_AUTH)'],
    env: buildEnv(cluster),
    readinessProbe: { tcpSocket: { port: 6379 } },
    volumeMounts: [
      { name: 'data', mountPath: '/data' },
      { name: 'config', mountPath: '/etc/cache' },
    ],
  };
  const template = {
    metadata: {
      labels: getLabels(cluster),
      annotations: { 'cache.example.com/config': checksum(cluster.spec.config) },
    },
    spec: { containers: [container], volumes: [{ name: 'config', configMap: { name: getName(cluster) } }] },
  };
  return strategicMerge('PodTemplateSpec', template, cluster.spec.podTemplate);
}

export function buildStatefulSet(cluster: CacheCluster, image: string): Draft<StatefulSet> {
  const { replicas, storage } = cluster.spec;
  const claim = {
    metadata: { name: 'data', annotations: { [ownerAnnotation]: cluster.metadata.name } },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
  };
  return StatefulSet.make({
    metadata: { ...buildMetadata(cluster), annotations: { [imageAnnotation]: image } },
    spec: {
      replicas,
      serviceName: getName(cluster),
      podManagementPolicy: 'Parallel',
      selector: { matchLabels: getLabels(cluster) },
      template: buildTemplate(cluster, image),
      volumeClaimTemplates: [claim],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    },
  });
}
