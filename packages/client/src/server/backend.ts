import type { FieldRequirement, IndexQuery, KubeObject, Requirement, StoredObject } from '@keelson/resource';
import type { Signal } from '@keelson/timing';
import type { Target } from './target.js';

interface Read extends Target {
  /** Skips any cache. */
  live?: boolean | undefined;
  metadataOnly?: boolean | undefined;
  signal?: Signal | undefined;
}

export interface GetRequest extends Read {
  name: string;
  /** Answers `undefined` for a missing object, and does not throw. */
  optional?: boolean;
}

/** What the server can select by. */
export interface Selection {
  labels?: readonly Requirement[] | undefined;
  fields?: readonly FieldRequirement[] | undefined;
}

export interface ListRequest extends Read, Selection {
  ownerUid?: string | undefined;
  index?: IndexQuery | undefined;
}

export type WriteVerb = 'create' | 'update' | 'patch' | 'apply' | 'delete' | 'deleteAllOf';

export interface WriteRequest extends Target, Selection {
  verb: WriteVerb;
  /** A private copy: later changes to the caller's object do not reach it. */
  body: object;
  /** Of a patch. */
  contentType?: string;
  /** Of the object that the caller passed, if it had one. */
  uid?: string | undefined;
  /** Of the object that the caller passed. It may be stale, and is no precondition. */
  resourceVersion?: string | undefined;
  dryRun?: boolean | undefined;
  fieldManager?: string | undefined;
  fieldValidation?: string | undefined;
  force?: boolean | undefined;
  guard?: (() => void) | undefined;
  signal?: Signal | undefined;
}

/**
 * The three operations that every call of a `Client` comes down to. The server implements them;
 * the cache and a reconciler's context each wrap the backend below them.
 */
export interface Backend {
  get(request: GetRequest): Promise<StoredObject | undefined>;
  list(request: ListRequest): Promise<StoredObject[]>;
  /** Resolves to the server's answer: the object, a subresource's own kind, a list, or a Status. */
  write(request: WriteRequest): Promise<KubeObject>;
}
