import { getField, groupOf, type StoredObject } from '@keelson/resource';
import type { Deployment } from '@keelson/resource/kinds';

type PodSpec = NonNullable<Deployment['spec']['template']['spec']>;
type Container = PodSpec['containers'][number];

/** A ConfigMap or Secret that a workload's pods read. */
export interface PodInput {
  kind: 'ConfigMap' | 'Secret';
  name: string | undefined;
  /** Whether the pods read this key at all. */
  reads: (key: string) => boolean;
  /** Whether they read it only at their start. A mounted file changes in a running pod, which may reload it. */
  readsAtStart: (key: string) => boolean;
}

export function isWorkload(object: StoredObject): boolean {
  return groupOf(object) === 'apps' && ['Deployment', 'StatefulSet', 'DaemonSet'].includes(object.kind);
}

export function getTemplate(workload: StoredObject): Deployment['spec']['template'] | undefined {
  return getField(getField(workload, 'spec'), 'template') as Deployment['spec']['template'] | undefined;
}

export function listPodInputs(workload: StoredObject): PodInput[] {
  const pod = getTemplate(workload)?.spec;
  if (!pod) return [];
  return [...[...(pod.initContainers ?? []), ...pod.containers].flatMap(listVariables), ...listFiles(pod)];
}

function listVariables({ env = [], envFrom = [] }: Container): PodInput[] {
  const read = (kind: PodInput['kind'], source?: { name?: string | undefined; key?: string }): PodInput[] => {
    const reads = (key: string): boolean => (source?.key ?? key) === key;
    return source ? [{ kind, name: source.name, reads, readsAtStart: reads }] : [];
  };
  return [
    ...envFrom.flatMap((each) => [
      ...read('ConfigMap', each.configMapRef),
      ...read('Secret', each.secretRef),
    ]),
    ...env.flatMap(({ valueFrom }) => [
      ...read('ConfigMap', valueFrom?.configMapKeyRef),
      ...read('Secret', valueFrom?.secretKeyRef),
    ]),
  ];
}

function listFiles({ volumes = [], containers, initContainers = [] }: PodSpec): PodInput[] {
  return volumes.flatMap((volume) => {
    const { configMap, secret, projected } = volume;
    const sources = [{ configMap, secret: secret && { ...secret, name: secret.secretName } }];
    const mounts = [...initContainers, ...containers].flatMap((container) =>
      (container.volumeMounts ?? [])
        .filter(({ name }) => name === volume.name)
        .map((mount) => ({
          ...mount,
          hasEnded: initContainers.includes(container) && container.restartPolicy !== 'Always',
          commandLine: [...(container.command ?? []), ...(container.args ?? [])].join(' '),
        })),
    );
    const read = (
      kind: PodInput['kind'],
      source?: { name?: string | undefined; items?: { key: string; path: string }[] | undefined },
    ): PodInput[] => {
      const findMounts = (key: string): { mounts: typeof mounts; file: string } => {
        const file = source?.items ? source.items.find((item) => item.key === key)?.path : key;
        const found = mounts.filter(({ subPath }) => file !== undefined && (subPath ?? file) === file);
        return { mounts: found, file: file ?? '' };
      };
      const readsAtStart = (key: string): boolean => {
        const { mounts: found, file } = findMounts(key);
        // A program reads a file on its command line once, unless a second container is there to have it reloaded.
        const isOnce = ({ subPath, hasEnded, mountPath, commandLine }: (typeof mounts)[number]): boolean =>
          subPath !== undefined ||
          hasEnded ||
          commandLine.includes(`${mountPath.replace(/\/$/, '')}/${file}`);
        return found.length > 0 && found.every(isOnce);
      };
      const reads = (key: string): boolean => findMounts(key).mounts.length > 0;
      return source ? [{ kind, name: source.name, reads, readsAtStart }] : [];
    };
    return [...sources, ...(projected?.sources ?? [])].flatMap((each) => [
      ...read('ConfigMap', each.configMap),
      ...read('Secret', each.secret),
    ]);
  });
}
