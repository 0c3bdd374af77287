import type { Connection, Logger } from '@keelson/client';
import { FieldManagers } from '@keelson/fields';
import {
  formatKey,
  formatKind,
  groupOf,
  optional,
  parseLabels,
  type KindRef,
  type KubeObject,
  type LabelSelection,
  type ObjectKey,
} from '@keelson/resource';
import { assertDuration } from '@keelson/timing';
import { NEVER } from 'rxjs';
import { CacheMiddleware } from './cache-middleware.js';
import type { InformerContext } from './informer.js';
import { KindCache } from './kind-cache.js';
import type { Partition } from './partition.js';
import type { Reader } from './reader.js';
import { isPartial, type KindScope, type Namespaces } from './scope.js';
import { Sequence } from './sequence.js';

/** What a manager caches, and how long it waits for its watches. */
export interface CacheOptions {
  /** Limits every namespaced kind. Default: all namespaces. */
  namespaces?: Namespaces | undefined;
  /** Limits single kinds. Make the entries with `scope`. */
  scopes?: readonly KindScope[] | undefined;
  /** How long a watch may be silent before it is opened again, in milliseconds. Default: 60 s. */
  stallTimeout?: number | undefined;
  /** How long the first sync may go without progress before the start fails, in milliseconds. Default: 2 minutes. */
  syncTimeout?: number | undefined;
}

/** Keeps a kind cached until it is released. */
export interface CacheHandle {
  readonly kindCache: KindCache;
  release(): void;
}

export function assertCacheOptions({
  namespaces,
  scopes = [],
  stallTimeout,
  syncTimeout,
}: CacheOptions): void {
  assertDuration('cache.syncTimeout', syncTimeout);
  if (stallTimeout !== undefined && !(stallTimeout >= 1500)) {
    throw new RangeError(
      `cache.stallTimeout is ${stallTimeout}. Give at least 1500 ms: the server times watches in whole seconds.`,
    );
  }
  const kinds = scopes.map(({ kind }) => formatKind(kind));
  const repeated = kinds.find((kind, position) => kinds.indexOf(kind) !== position);
  if (repeated) throw new TypeError(`cache.scopes has two entries for ${repeated}. Merge them into one.`);
  for (const given of [namespaces, ...scopes.map((entry) => entry.namespaces)]) {
    if (given === undefined || given === 'all') continue;
    if (typeof given === 'object' && 'labels' in given) parseLabels(given.labels);
    else if (
      !Array.isArray(given) ||
      given.length === 0 ||
      !given.every((name) => /^[a-z0-9-]+$/.test(String(name)))
    ) {
      throw new TypeError(
        `The cache's namespaces are ${JSON.stringify(given)}. Give a list of one or more names, or { labels }, or leave them out for all.`,
      );
    }
  }
}

/** Shares informers between their users, and stops each informer when its last user releases it. */
export class Cache {
  readonly #options: CacheOptions;
  readonly fieldManagers = new FieldManagers();
  readonly middleware: CacheMiddleware;
  /** For `shards.partitionCache`. Set it before any kind is acquired. */
  findPartition: ((kind: KindRef<KubeObject>) => Partition | undefined) | undefined;
  readonly #context: InformerContext;
  readonly #entries = new Map<string, { kindCache: KindCache; users: number }>();
  /** By group and kind, and then by the name of the one object that a cache holds, or `''`. */
  readonly #byGroupKind = new Map<string, Map<string, Set<KindCache>>>();

  constructor(connection: Connection, log: Logger, options: CacheOptions = {}) {
    const { fieldManagers } = this;
    const sequence = new Sequence();
    this.#options = options;
    this.#context = { connection, sequence, fieldManagers, log, ...options };
    this.middleware = new CacheMiddleware(this, sequence);
  }

  get kindCaches(): KindCache[] {
    return [...this.#entries.values()].map(({ kindCache }) => kindCache);
  }

  /** Caches a kind, within the scope that the options give it. */
  acquire(kind: KindRef<KubeObject>): CacheHandle {
    const id = formatKind(kind);
    const given = this.#findScope(kind);
    const scope = { ...given, kind, namespaces: given?.namespaces ?? this.#options.namespaces };
    return this.#acquire(id, () => new KindCache(this.#context, scope, this.findPartition?.(kind)));
  }

  /** Caches one whole object. It shares the kind's informer if that is sure to have the object. */
  acquireObject(kind: KindRef<KubeObject>, key: ObjectKey): CacheHandle {
    const shared = this.find(kind);
    if (shared && holdsWholeNamespaces(shared) && shared.readerFor(key.namespace)) return this.acquire(kind);
    const narrow = {
      kind,
      namespaces: key.namespace ? [key.namespace] : undefined,
      fields: { 'metadata.name': key.name },
    };
    return this.#acquire(
      `${formatKind(kind)} ${formatKey(key)}`,
      () => new KindCache(this.#context, narrow),
      key.name,
    );
  }

  /**
   * Watches the metadata of a cached kind without its selectors, and keeps the objects that `includes` accepts.
   * It is optional, as an operator whose namespaces are followed by label may have no rights in the others.
   */
  acquireUnselected(
    { scope, followsLabels }: KindCache,
    user: string,
    includes: Partition['includes'],
  ): CacheHandle {
    const namespaces = followsLabels ? undefined : scope.namespaces;
    const unselected = { kind: optional(scope.kind), namespaces, metadataOnly: true };
    const partition = { generation: 0, shrunk: NEVER, includes, includesDependentsOf: (): boolean => false };
    return this.#acquire(
      `${formatKind(scope.kind)} unselected for ${user}`,
      () => new KindCache(this.#context, unselected, partition),
    );
  }

  /** Caches the objects of a kind that have these labels, apart from the kind's own cache. Reads by a client do not use it. */
  acquireLabelled(
    kind: KindRef<KubeObject>,
    labels: LabelSelection,
    { user, isLimited, partition }: { user: string; isLimited: boolean; partition: Partition | undefined },
  ): CacheHandle {
    const namespaces = isLimited ? this.findNamespaces(kind) : 'all';
    return this.#acquire(
      `${formatKind(kind)} labelled for ${user} ${isLimited}`,
      () => new KindCache(this.#context, { kind: optional(kind), labels, namespaces }, partition),
    );
  }

  /** Those to which the options limit a kind. */
  findNamespaces(kind: KindRef<KubeObject>): Namespaces | 'all' {
    return this.#findScope(kind)?.namespaces ?? this.#options.namespaces ?? 'all';
  }

  /** The kind's cache, if someone has acquired it. */
  find(kind: KindRef<KubeObject>): KindCache | undefined {
    return this.#entries.get(formatKind(kind))?.kindCache;
  }

  /** Every store that a write of this object may concern, in any version. Without a name, of any object. */
  listReaders(kind: KindRef<KubeObject>, { namespace, name }: Partial<ObjectKey>): Reader[] {
    const readers: Reader[] = [];
    const byName = this.#byGroupKind.get(groupKind(kind));
    const groups = name === undefined ? (byName?.values() ?? []) : [byName?.get(''), byName?.get(name)];
    for (const kindCaches of groups) {
      for (const kindCache of kindCaches ?? []) {
        const reader = kindCache.findReader(namespace);
        if (reader) readers.push(reader);
      }
    }
    return readers;
  }

  #findScope(kind: KindRef<KubeObject>): KindScope | undefined {
    return this.#options.scopes?.find((entry) => formatKind(entry.kind) === formatKind(kind));
  }

  #acquire(id: string, create: () => KindCache, name = ''): CacheHandle {
    const entry = this.#entries.get(id) ?? { kindCache: create(), users: 0 };
    const { kindCache } = entry;
    const group = groupKind(kindCache.scope.kind);
    const byName = this.#byGroupKind.get(group) ?? new Map<string, Set<KindCache>>();
    const siblings = byName.get(name) ?? new Set();
    this.#entries.set(id, entry);
    this.#byGroupKind.set(group, byName.set(name, siblings.add(kindCache)));
    entry.users++;

    let isHeld = true;
    const release = (): void => {
      if (!isHeld) return;
      isHeld = false;
      if (--entry.users > 0) return;
      this.#entries.delete(id);
      siblings.delete(kindCache);
      if (siblings.size === 0) byName.delete(name);
      kindCache.stop();
    };
    return { kindCache, release };
  }
}

/** Namespaces that are selected by label do not count, as one may leave the scope at any time. */
function holdsWholeNamespaces({ scope, followsLabels, partition }: KindCache): boolean {
  return !followsLabels && !partition && !scope.labels && !scope.fields && !isPartial(scope);
}

function groupKind(kind: KindRef<KubeObject>): string {
  return `${kind.kind}.${groupOf(kind)}`;
}
