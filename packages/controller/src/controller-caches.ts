import type { CacheHandle, Cluster, KindCache } from '@keelson/cache';
import { formatKind, parseKey, type KindRef, type KubeObject } from '@keelson/resource';
import { includesKind, type Definition } from './definition.js';

const formatId = (kind: KindRef<KubeObject>, cluster = ''): string => `${formatKind(kind)} ${cluster}`;

/** The caches of the kinds that one reconciler declares, held until `release`. */
export class ControllerCaches {
  readonly all: KindCache[];
  readonly #definition: Definition;
  readonly #cluster: Cluster;
  readonly #handles = new Map<string, CacheHandle>();
  readonly #removeIndexes: (() => void)[];
  /** Those of the manager's own cluster whose namespaces are followed by label. */
  readonly #following: KindCache[];

  constructor(definition: Definition, getCluster: (name?: string) => Cluster) {
    const { cached, watches, indexes } = definition;
    const remote = watches.flatMap(({ kind, cluster }) =>
      kind && cluster !== undefined ? { kind, cluster } : [],
    );
    this.#definition = definition;
    this.#cluster = getCluster();
    // Every cluster is looked up before anything is acquired, as an unknown name throws.
    for (const { cluster } of remote) getCluster(cluster);
    for (const { kind, cluster } of [...cached.map((kind) => ({ kind, cluster: undefined })), ...remote]) {
      const id = formatId(kind, cluster);
      if (!this.#handles.has(id)) this.#handles.set(id, getCluster(cluster).cache.acquire(kind));
    }
    this.all = [...this.#handles.values()].map(({ kindCache }) => kindCache);
    this.#following = cached.map((kind) => this.get(kind)).filter(({ followsLabels }) => followsLabels);
    this.#removeIndexes = indexes.map((index) => this.get(index.kind).addIndex(index));
  }

  readonly get = (kind: KindRef<KubeObject>, cluster?: string): KindCache => {
    const handle = this.#handles.get(formatId(kind, cluster));
    if (handle) return handle.kindCache;
    throw new Error(`${formatKind(kind)} is not among the kinds of the ${this.#definition.name} controller.`);
  };

  /** The caches that its reconciles read directly. A tracked object may come from a cache that another controller acquired. */
  listRead(): KindCache[] {
    const { tracks } = this.#definition;
    return [
      ...this.all,
      ...this.#cluster.cache.kindCaches.filter(({ scope }) => includesKind(tracks, scope.kind)),
    ];
  }

  /** Whether one of the kinds cannot be read yet in the namespace of this key. */
  readonly isBlocked = (key: string): boolean =>
    this.#following.some((kindCache) => kindCache.isWaitingIn(parseKey(key).namespace));

  release(): void {
    for (const remove of this.#removeIndexes) remove();
    for (const handle of this.#handles.values()) handle.release();
  }
}
