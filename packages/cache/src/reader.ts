import type { ListRequest } from '@keelson/client';
import {
  clone,
  formatKey,
  impliesLabels,
  isEqual,
  isOwnedByUid,
  matchesIndex,
  matchesLabels,
  parseKey,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import type { Signal } from '@keelson/timing';
import type { Informer, InformerContext } from './informer.js';
import { isKeyField, matchesFields } from './scope.js';
import { isSameVersion } from './store.js';

/** With more dirty keys than this, one list of the namespace is cheaper than a request for each. */
const singleFetches = 8;

export type Query = Omit<ListRequest, 'resource'>;

/**
 * Reads one informer's store, after fetching the dirty keys: those for which a write of this process had an
 * unknown outcome, and those that a `CacheBarrier` found stale.
 */
export class Reader {
  readonly informer: Informer;
  readonly #context: InformerContext;
  /** Namespaces (`''` for none) in which a write with no name, such as by `generateName`, had an unknown outcome, and when. */
  readonly #dirtyNamespaces = new Map<string, number>();

  constructor(context: InformerContext, informer: Informer) {
    this.informer = informer;
    this.#context = context;
  }

  markNamespaceDirty(namespace = ''): void {
    this.#dirtyNamespaces.set(namespace, this.#context.sequence.tick());
  }

  /** The store's own object: not to be changed. */
  async get(key: ObjectKey, signal: Signal | undefined): Promise<StoredObject | undefined> {
    const { store } = this.informer;
    const text = formatKey(key);
    if (this.#dirtyNamespaces.has(key.namespace ?? ''))
      await this.#fetch({ namespace: key.namespace }, signal);
    else if (store.dirty.has(text)) await this.#fetch(key, signal);
    return store.get(text);
  }

  /** Whether the store holds every object that the query could match. */
  covers({ labels = [], fields = [] }: Query): boolean {
    const { scope, isFilled } = this.informer;
    return (
      isFilled &&
      impliesLabels(labels, scope.labels) &&
      scope.fields.every((required) => fields.some((asked) => isEqual(asked, required))) &&
      fields.every(
        (asked) => isKeyField(asked.field) || scope.fields.some((required) => isEqual(asked, required)),
      )
    );
  }

  /** The store's own objects, by key, in no order. */
  async list(query: Query): Promise<[string, StoredObject][]> {
    const { namespace, labels = [], fields = [], ownerUid, index } = query;
    const { store } = this.informer;
    await this.#fetchDirty(namespace, query.signal);

    // Start from the narrowest index that the query allows, and check the other conditions on each object.
    const indexed = index && store.indexes.lookUp(index.index, index.value);
    let keys = indexed;
    if (ownerUid !== undefined) keys ??= store.indexes.byOwner.get(ownerUid);
    if (namespace !== undefined) keys ??= store.indexes.byNamespace.get(namespace);

    const found: [string, StoredObject][] = [];
    const consider = (key: string, object: StoredObject | undefined): void => {
      if (!object || (namespace !== undefined && object.metadata.namespace !== namespace)) return;
      if (!matchesLabels(labels, object.metadata.labels) || matchesFields(fields, object.metadata) === false)
        return;
      if (ownerUid !== undefined && !isOwnedByUid(object, ownerUid)) return;
      if (!index || indexed || matchesIndex(index, clone(object))) found.push([key, object]);
    };
    if (keys) for (const key of keys) consider(key, store.get(key));
    else for (const [key, object] of store.entries()) consider(key, object);
    return found;
  }

  async #fetchDirty(namespace: string | undefined, signal: Signal | undefined): Promise<void> {
    const { dirty } = this.informer.store;
    if (dirty.size === 0 && this.#dirtyNamespaces.size === 0) return;
    const isCovered = (other = ''): boolean => namespace === undefined || other === namespace;
    const keys = [...dirty].map(parseKey).filter((key) => isCovered(key.namespace));
    const namespaces = new Set([...this.#dirtyNamespaces.keys()].filter(isCovered));
    if (keys.length > singleFetches) for (const key of keys) namespaces.add(key.namespace ?? '');
    const parts: Partial<ObjectKey>[] = [
      ...[...namespaces].map((name) => ({ namespace: name || undefined })),
      ...keys.filter((key) => !namespaces.has(key.namespace ?? '')),
    ];
    await Promise.all(
      (parts.length > singleFetches ? [{ namespace }] : parts).map((part) => this.#fetch(part, signal)),
    );
  }

  /** Lists even for one name: unlike a 404, an empty list has a version, which orders it among the watch's events. */
  async #fetch({ namespace, name }: Partial<ObjectKey>, signal: Signal | undefined): Promise<void> {
    const { informer } = this;
    const { store } = informer;
    const askedAt = this.#context.sequence.tick();
    const request = await informer.listRequest(signal);
    request.namespace ??= namespace;
    if (name !== undefined)
      request.fields = [...informer.scope.fields, { field: 'metadata.name', operator: '=', value: name }];

    const fetched = new Map<string, StoredObject>();
    const { resourceVersion } = await this.#context.connection.streams.listEach(request, {}, (object) => {
      const key = formatKey(object.metadata);
      fetched.set(key, store.intern(key, informer.trim(object)));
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
