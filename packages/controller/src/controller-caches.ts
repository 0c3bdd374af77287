import type { CacheHandle, Cluster, KindCache } from '@keelson/cache';
import { formatKind, isOptional, parseKey, type KindRef, type KubeObject } from '@keelson/resource';
import { includesKind, type Definition } from './definition.js';

const formatId = (kind: KindRef<KubeObject>, cluster = ''): string => `${formatKind(kind)} ${cluster}`;

/** The caches of the kinds that one reconciler declares, held until `release`. */
export class ControllerCaches {
  readonly all: KindCache[];
  /** Those without which the controller does not run. */
  readonly required: KindCache[];
  readonly #definition: Definition;
  readonly #cluster: Cluster;
  readonly #handles = new Map<string, CacheHandle>();
  readonly #removeIndexes: (() => void)[];
  /** Those of the manager's own cluster whose namespaces are followed by label. */
  readonly #following: KindCache[];
  #absent: KindCache[] = [];

  constructor(definition: Definition, getCluster: (name?: string) => Cluster) {
    const { cached, watches, indexes } = definition;
    const remote = watches.flatMap(({ kind, cluster }) =>
      kind && cluster !== undefined ? { kind, cluster } : [],
    );
    this.#definition = definition;
    this.#cluster = getCluster();
    // Every cluster is looked up before anything is acquired, as an unknown name throws.
    for (const { cluster } of remote) getCluster(cluster);
    const declared = [...cached.map((kind) => ({ kind, cluster: undefined })), ...remote];
    for (const { kind, cluster } of declared) {
      const id = formatId(kind, cluster);
      if (!this.#handles.has(id)) this.#handles.set(id, getCluster(cluster).cache.acquire(kind));
    }
    this.all = [...this.#handles.values()].map(({ kindCache }) => kindCache);
    const required = declared.filter(({ kind }) => !isOptional(kind));
    this.required = [...new Set(required.map(({ kind, cluster }) => this.get(kind, cluster)))];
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
    this.#following.some(
      (kindCache) =>
        kindCache.state.value.name !== 'waiting' && kindCache.isWaitingIn(parseKey(key).namespace),
    );

  /** Whether an optional kind has arrived or gone since the last call. */
  pollOptionalKinds(): boolean {
    const before = this.#absent;
    // While its watch is broken or syncing, a kind counts as what it was before.
    this.#absent = this.all.filter((kindCache) => {
      const { name } = kindCache.state.value;
      const isAbsent = name === 'waiting' || (name !== 'watching' && before.includes(kindCache));
      return isAbsent && !this.required.includes(kindCache);
    });
    return before.length !== this.#absent.length || before.some((each) => !this.#absent.includes(each));
  }

  release(): void {
    for (const remove of this.#removeIndexes) remove();
    for (const handle of this.#handles.values()) handle.release();
  }
}
