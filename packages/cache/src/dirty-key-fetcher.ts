import { isSameVersion } from '@keelson/client';
import { formatKey, parseKey, type ObjectKey, type StoredObject } from '@keelson/resource';
import type { Informer, InformerContext } from './informer.js';

/** One object, one namespace, or with neither field all that the informer holds. */
type Part = Partial<ObjectKey>;

/** A request costs the server about as much as ten more objects in a list. */
const objectsPerRequest = 10;
/** Up to this many requests are made even where a list would be a little cheaper, as its true size is unknown. */
const fewRequests = { namespace: 8, cluster: 64 };

const formatPart = ({ namespace = '', name = '' }: Part): string => `${namespace}/${name}`;

/**
 * Fetches an informer's dirty keys: those for which a write of this process had an unknown outcome, and those
 * that a `CacheBarrier` found stale. All readers share a request that began after the key was marked.
 */
export class DirtyKeyFetcher {
  readonly #context: InformerContext;
  readonly #informer: Informer;
  /** Namespaces (`''` for none) in which a write with no name, such as by `generateName`, had an unknown outcome, and when. */
  readonly #dirtyNamespaces = new Map<string, number>();
  readonly #underWay = new Map<string, { askedAt: number; done: Promise<void> }>();

  constructor(context: InformerContext, informer: Informer) {
    this.#context = context;
    this.#informer = informer;
  }

  markNamespaceDirty(namespace = ''): void {
    this.#dirtyNamespaces.set(namespace, this.#context.sequence.tick());
  }

  /** Returns a promise only if the key is dirty. */
  fetchKey({ namespace, name }: ObjectKey): Promise<unknown> | undefined {
    if (this.#isClean) return undefined;
    const { store } = this.#informer;
    const key = formatKey({ namespace, name });
    const keyMarkedAt = store.dirty.has(key) ? store.markedAt(key) : 0;
    const namespaceMarkedAt = this.#dirtyNamespaces.get(namespace ?? '');
    if (namespaceMarkedAt) return this.#share({ namespace }, Math.max(namespaceMarkedAt, keyMarkedAt));
    return keyMarkedAt ? this.#share({ namespace, name }, keyMarkedAt) : undefined;
  }

  /** Returns a promise only if a key is dirty. Without a namespace, it looks at all. */
  fetchAll(namespace: string | undefined): Promise<unknown> | undefined {
    if (this.#isClean) return undefined;
    const { store } = this.#informer;
    const parts = this.#plan(namespace);
    if (namespace !== undefined || !isListCheaper(parts.length, store.watched.size, fewRequests.cluster))
      return Promise.all(parts.map(([part, markedAt]) => this.#share(part, markedAt)));
    return this.#share({}, findLatest(parts));
  }

  get #isClean(): boolean {
    return this.#informer.store.dirty.size === 0 && this.#dirtyNamespaces.size === 0;
  }

  /** The cheapest requests, namespace by namespace, each with the time of the last mark that it is to clear. */
  #plan(only: string | undefined): [Part, number][] {
    const { store } = this.#informer;
    const byNamespace = new Map<string, [Part, number][]>();
    const add = (part: Part, markedAt: number): void => {
      const { namespace = '' } = part;
      if (only !== undefined && namespace !== only) return;
      if (!byNamespace.get(namespace)?.push([part, markedAt])) byNamespace.set(namespace, [[part, markedAt]]);
    };
    for (const [namespace, markedAt] of this.#dirtyNamespaces)
      add({ namespace: namespace || undefined }, markedAt);
    for (const key of store.dirty) add(parseKey(key), store.markedAt(key));
    return [...byNamespace].flatMap(([namespace, parts]): [Part, number][] => {
      const size = namespace ? store.indexes.byNamespace.get(namespace).size : store.watched.size;
      const needsList =
        this.#dirtyNamespaces.has(namespace) || isListCheaper(parts.length, size, fewRequests.namespace);
      return needsList ? [[{ namespace: namespace || undefined }, findLatest(parts)]] : parts;
    });
  }

  /** The request has no reader's signal, since others may be waiting for it too. */
  #share(part: Part, markedAt: number): Promise<void> {
    for (const covering of [part, { namespace: part.namespace }, {}]) {
      const request = this.#underWay.get(formatPart(covering));
      if (request && request.askedAt > markedAt) return request.done;
    }
    const [id, askedAt] = [formatPart(part), this.#context.sequence.tick()];
    const done = this.#fetch(part, askedAt).finally(() => {
      if (this.#underWay.get(id)?.askedAt === askedAt) this.#underWay.delete(id);
    });
    this.#underWay.set(id, { askedAt, done });
    return done;
  }

  /** Lists even for one name: unlike a 404, an empty list has a version, which orders it among the watch's events. */
  async #fetch({ namespace, name }: Part, askedAt: number): Promise<void> {
    const informer = this.#informer;
    const { store } = informer;
    const request = await informer.listRequest();
    request.namespace ??= namespace;
    if (name !== undefined)
      request.fields = [...informer.scope.fields, { field: 'metadata.name', operator: '=', value: name }];

    const fetched = new Map<string, StoredObject>();
    const { resourceVersion } = await this.#context.connection.streams.listEach(request, {}, (object) => {
      const key = formatKey(object.metadata);
      if (informer.keeps(object)) fetched.set(key, store.intern(key, informer.trim(object)));
    });
    if (name !== undefined) {
      const key = formatKey({ namespace, name });
      store.record(key, fetched.get(key), resourceVersion, askedAt);
      return;
    }
    // A whole namespace was listed, so the keys that the list lacks are known to be absent.
    const held = [...store.entries()].map(([key]) => key).concat([...store.dirty]);
    for (const key of new Set([...held, ...fetched.keys()])) {
      if (namespace !== undefined && parseKey(key).namespace !== namespace) continue;
      const object = fetched.get(key);
      const isUpToDate = object && isSameVersion(store.watched.get(key), object) && !store.dirty.has(key);
      if (!isUpToDate) store.record(key, object, resourceVersion, askedAt);
    }
    for (const [marked, at] of this.#dirtyNamespaces) {
      if (at < askedAt && (namespace === undefined || marked === namespace))
        this.#dirtyNamespaces.delete(marked);
    }
  }
}

function isListCheaper(requests: number, objects: number, few: number): boolean {
  return requests > few && requests * objectsPerRequest >= objects;
}

function findLatest(parts: [Part, number][]): number {
  return parts.reduce((latest, [, markedAt]) => Math.max(latest, markedAt), 0);
}
