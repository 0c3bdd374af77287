import {
  assertKind,
  parseFields,
  parseLabels,
  type FieldRequirement,
  type FieldSelection,
  type KindRef,
  type KubeObject,
  type LabelSelection,
  type Requirement,
  type StoredObject,
} from '@keelson/resource';
import type { Partition } from './partition.js';

/** Namespaces by name, or those whose labels match, followed as they come and go. */
export type Namespaces = readonly string[] | { labels: LabelSelection };

/** Which objects of a kind are cached, and how much of each. */
export interface ScopeOptions<T extends KubeObject = KubeObject> {
  /** Default: the cache's `namespaces`. `'all'` lifts that limit for this kind. */
  namespaces?: Namespaces | 'all' | undefined;
  /** Default: any. */
  labels?: LabelSelection | undefined;
  /** Default: any. */
  fields?: FieldSelection | undefined;
  /** Caches `metadata` alone, and that is all that reads return. Default: false. */
  metadataOnly?: boolean | undefined;
  /** Trims an object before it is cached. It may change its argument. Of `metadata`, only `annotations` can be changed. */
  transform?(object: T): object;
}

/** An entry of `cache.scopes`. `scope` makes one. */
export interface KindScope extends ScopeOptions {
  readonly kind: KindRef<KubeObject>;
}

/**
 * Limits what is cached of one kind. Reads outside the scope go to the server.
 *
 * @example
 * new Manager({ cache: { scopes: [scope(Secret, { labels: { app: 'web' } })] } });
 */
export function scope<T extends KubeObject>(kind: KindRef<T>, options: ScopeOptions<T>): KindScope {
  assertKind(kind);
  const kindScope = { ...options, kind };
  toSelection(kindScope);
  return kindScope;
}

/** What one informer asks the server for. */
export interface InformerScope extends Pick<KindScope, 'kind' | 'metadataOnly' | 'transform'> {
  namespace?: string | undefined;
  /** The server cannot select by it, so the informer drops the other objects as they arrive. */
  partition?: Partition | undefined;
  labels: Requirement[];
  fields: FieldRequirement[];
}

export function toSelection(kindScope: KindScope): InformerScope {
  const { namespaces, labels, fields, ...rest } = kindScope;
  return { ...rest, labels: parseLabels(labels), fields: parseFields(fields) };
}

export function isPartial(given: Pick<KindScope, 'metadataOnly' | 'transform'>): boolean {
  return Boolean(given.metadataOnly) || given.transform !== undefined;
}

/** `undefined` when a field is one whose meaning only the server knows. */
export function matchesFields(
  fields: readonly FieldRequirement[],
  metadata: Pick<StoredObject['metadata'], 'name' | 'namespace'>,
): boolean | undefined {
  let verdict: boolean | undefined = true;
  for (const { field, operator, value } of fields) {
    if (!isKeyField(field)) verdict = undefined;
    else if (
      ((field === 'metadata.name' ? metadata.name : (metadata.namespace ?? '')) === value) !==
      (operator === '=')
    )
      return false;
  }
  return verdict;
}

export function isKeyField(field: string): boolean {
  return field === 'metadata.name' || field === 'metadata.namespace';
}
