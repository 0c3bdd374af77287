import type { Cluster } from '@keelson/cache';
import type { Server, WriteRequest } from '@keelson/client';
import {
  computeReadiness,
  formatKey,
  getField,
  groupOf,
  isBuiltInGroup,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import type { DaemonSet, Deployment, StatefulSet } from '@keelson/resource/kinds';

/** Gives an object a new version in the plan, and resolves to it. */
export type Touch = (cluster: Cluster, request: WriteRequest) => Promise<StoredObject>;

const listTrue = (...types: string[]): object[] => types.map((type) => ({ type, status: 'True' }));
const countReady = (replicas = 1): object => ({
  replicas,
  updatedReplicas: replicas,
  readyReplicas: replicas,
  availableReplicas: replicas,
});

/** By kind and group, what Kubernetes writes into the status when all goes well. */
const readyStatus: Partial<Record<string, (object: never) => object>> = {
  'Deployment.apps': ({ spec }: Deployment) => ({
    ...countReady(spec.replicas),
    unavailableReplicas: undefined,
    conditions: [
      ...listTrue('Available'),
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ],
  }),
  'StatefulSet.apps': ({ spec: { replicas = 1, updateStrategy }, status }: StatefulSet) => {
    const ready = countReady(replicas);
    if (updateStrategy?.type === 'OnDelete') return { ...ready, updatedReplicas: status?.updatedReplicas };
    const heldBack = Math.min(replicas, updateStrategy?.rollingUpdate?.partition ?? 0);
    return {
      ...ready,
      updatedReplicas: replicas - heldBack,
      currentReplicas: heldBack || replicas,
      updateRevision: 'planned',
      currentRevision: heldBack > 0 ? status?.currentRevision : 'planned',
    };
  },
  'DaemonSet.apps': ({ status }: DaemonSet) => {
    const pods = status?.desiredNumberScheduled ?? 0;
    return {
      desiredNumberScheduled: pods,
      currentNumberScheduled: pods,
      updatedNumberScheduled: pods,
      numberAvailable: pods,
      numberReady: pods,
    };
  },
  'Job.batch': () => ({ active: undefined, succeeded: 1, conditions: listTrue('Complete') }),
  'Pod.': () => ({ phase: 'Running', conditions: listTrue('Ready') }),
  'PersistentVolumeClaim.': () => ({ phase: 'Bound' }),
};

/** What another operator does with its own kind, such as restart pods, cannot be assumed. */
export function canAssumeReady(object: StoredObject): boolean {
  return isBuiltInGroup(groupOf(object)) && computeReadiness(asReady(object)).status === 'Current';
}

/** Has the clients of one planned cluster see some objects as they will be once Kubernetes has made them ready. */
export class AssumedReadiness {
  readonly #cluster: Cluster;
  readonly #touch: Touch;
  readonly #ids = new Set<string>();

  constructor(cluster: Cluster, touch: Touch) {
    this.#cluster = cluster;
    this.#touch = touch;
    const show = <T extends KubeObject | undefined>(object: T): T =>
      object && this.#ids.has(identify(object)) ? asReady(object) : object;
    cluster.connection.interpose((server): Server => ({
      get: async (request) => show(await server.get(request)),
      list: async (request) => (await server.list(request)).map(show),
      listEach: (request, options, onObject) =>
        server.listEach(request, options, (object) => onObject(show(object))),
      write: async (request) => show(await server.write(request)),
      watch: (...args) => server.watch(...args),
      readText: (...args) => server.readText(...args),
    }));
  }

  /** The cache learns only from the answers to writes, so it gets an empty one that the plan answers itself. */
  async add(object: StoredObject): Promise<void> {
    this.#ids.add(identify(object));
    const { cache, connection } = this.#cluster;
    const { namespace, name } = object.metadata;
    const resource = await connection.discovery.resolve(object);
    const write: Server['write'] = async (request) => asReady(await this.#touch(this.#cluster, request));
    const request: WriteRequest = { verb: 'patch', resource, namespace, name, body: {} };
    await cache.middleware.write({ ...connection.backend, write }, request);
  }
}

function identify(object: KubeObject): string {
  // A Status or a list has no name, and may have no metadata.
  const { namespace, name = '' } = (object.metadata as KubeObject['metadata'] | undefined) ?? {};
  return `${object.apiVersion} ${object.kind} ${formatKey({ namespace, name })}`;
}

export function asReady<T extends KubeObject>(object: T): T {
  const status = {
    ...(getField(object, 'status') as object | undefined),
    ...readyStatus[`${object.kind}.${groupOf(object)}`]?.(object as never),
    observedGeneration: object.metadata.generation,
  };
  // Through JSON, which drops what is undefined.
  return { ...object, status: JSON.parse(JSON.stringify(status)) as object };
}
