/** Names the object that owns another. At most one reference of an object has `controller: true`. */
export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** The fields that one field manager owns. */
export interface ManagedFieldsEntry {
  apiVersion?: string;
  fieldsType?: string;
  fieldsV1?: object;
  manager?: string;
  operation?: string;
  subresource?: string;
  time?: string;
}

/** `metadata` as it is written: the server fills in the rest. */
export interface ObjectMeta {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  /** Absent from objects that were read from a cache. */
  managedFields?: ManagedFieldsEntry[];
}

/** `metadata` as the server stores it. */
export interface StoredMeta extends ObjectMeta {
  name: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
}

/** `metadata` of a stored object of a namespaced kind. */
export interface NamespacedMeta extends StoredMeta {
  namespace: string;
}

/** Any Kubernetes object, stored or not. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** Any object that came from the server. */
export interface StoredObject extends KubeObject {
  metadata: StoredMeta;
}

/** Says which object of a kind is meant. The `metadata` of a stored object is one. */
export interface ObjectKey {
  namespace?: string | undefined;
  name: string;
}

declare const forms: unique symbol;

/**
 * Ties the stored and the draft form of a kind together. It exists in types only, and survives a spread.
 * Declaration files name it; in code, use `Stored` and `Draft`.
 */
export interface ObjectForms<StoredForm, DraftForm> {
  readonly [forms]?: { stored: StoredForm; draft: DraftForm };
}

/** What the server returns for `T`: name, uid, resourceVersion and defaults are present. */
export type Stored<T> = T extends unknown
  ? typeof forms extends keyof T
    ? NonNullable<T[typeof forms]> extends { stored: infer Form extends StoredObject }
      ? Form
      : never
    : T & StoredObject
  : never;

/** A `T` that has not been stored yet, as `make` returns it. */
export type Draft<T> = T extends unknown
  ? typeof forms extends keyof T
    ? NonNullable<T[typeof forms]> extends { draft: infer Form extends KubeObject }
      ? Form
      : never
    : // `Without`, spelled out: a user's declaration file could not name it.
      { [Name in keyof T as Name extends 'metadata' ? never : Name]: T[Name] } & KubeObject
  : never;

/** `Omit`, but named fields survive beside an index signature. */
export type Without<T, Names> = { [Name in keyof T as Name extends Names ? never : Name]: T[Name] };

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function formatKey({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The reverse of `formatKey`. */
export function parseKey(text: string): ObjectKey {
  const slash = text.indexOf('/');
  return slash < 0 ? { name: text } : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}
