import type { InformerEvent } from '@keelson/cache';
import type { WriteRequest } from '@keelson/client';
import { createMemory, formatKey, type StoredObject } from '@keelson/resource';
import type { ReconcileRequest } from '../sources/request.js';

/** About 7,000 writes. An event that comes later than that counts as someone else's, which costs a reconcile at most. */
const maxBytes = 2_000_000;
/** Beyond this, events count as someone else's. Each holds whole objects. */
const mostHeld = 100;

/** The reconcile that made some writes. */
interface Author {
  key: string;
  /** Whether a later reconcile of the key has begun. It read those writes, so their echoes would tell it nothing. */
  isFollowed: boolean;
}

/** Tells the watch event that reports a reconcile's own write, its echo, from someone else's change. */
export class Echoes {
  /** By an object's uid and version, the reconcile that wrote that version. */
  readonly #writers = createMemory<Author>(maxBytes, ({ key }) => key.length);
  /** By key, the last reconcile that wrote, until the next begins. */
  readonly #latest = createMemory<Author>(maxBytes / 10);
  /** The writes that await their response, by key and object. An event can overtake the response, and is held for it. */
  readonly #unanswered = new Map<string, { count: number; held: ReconcileRequest[] }>();
  readonly #enqueue: (request: ReconcileRequest) => void;

  /** `enqueue` gets each request once it is tagged. */
  constructor(enqueue: (request: ReconcileRequest) => void) {
    this.#enqueue = enqueue;
  }

  readonly tag = (request: ReconcileRequest): void => {
    const { event } = request;
    const tagged = !event || event.initial || event.relisted ? request : this.#tagOrHold(request, event);
    if (tagged) this.#enqueue(tagged);
  };

  /** Call it as a reconcile of `key` begins. */
  noteStart(key: string): void {
    const author = this.#latest.peek(key);
    if (!author) return;
    author.isFollowed = true;
    this.#latest.delete(key);
  }

  /** Call it as a reconcile of `key` sends a write, and call the result once the response has been noted. */
  expect(key: string, { resource, name }: WriteRequest): () => void {
    const id = identify(key, resource.kind, name);
    const writes = this.#unanswered.get(id) ?? { count: 0, held: [] };
    this.#unanswered.set(id, writes);
    writes.count++;
    return () => {
      if (--writes.count === 0) this.#unanswered.delete(id);
      for (const request of writes.held.splice(0)) this.tag(request);
    };
  }

  /** `version` is a resourceVersion, or `'deleted'`, as the server reports a deletion without one. */
  note(key: string, uid: string, version: string): void {
    const author = this.#latest.peek(key) ?? { key, isFollowed: false };
    this.#latest.set(key, author);
    this.#writers.set(`${uid} ${version}`, author);
  }

  /** For a version that a write got in its response, though someone else may have made it. */
  noteDoubtful(key: string, uid: string, version: string): void {
    this.note(key, uid, `${version}?`);
  }

  /** The key whose reconcile wrote this version of the object, if one of this controller's did so lately. */
  findWriter({ metadata: { uid, resourceVersion } }: StoredObject): string | undefined {
    return this.#writers.peek(`${uid} ${resourceVersion}`)?.key;
  }

  #tagOrHold(request: ReconcileRequest, event: InformerEvent): ReconcileRequest | undefined {
    const key = formatKey(request.key);
    const { kind, metadata } = event.object;
    const version = `${metadata.uid} ${metadata.resourceVersion}`;
    const author = this.#writers.peek(version);
    // A reconciler may be waiting for what it deleted to go, so that event always counts.
    if (author?.key === key && author.isFollowed && event.type !== 'deleted') return undefined;
    const isOwnDeletion =
      event.type === 'deleted' && this.#writers.peek(`${metadata.uid} deleted`)?.key === key;
    if (author?.key === key || isOwnDeletion) return { key: request.key, event, isOwnWrite: true };
    if (this.#writers.peek(`${version}?`)?.key === key)
      return { key: request.key, event, mayBeOwnWrite: true };
    const writes =
      this.#unanswered.get(identify(key, kind, metadata.name)) ??
      this.#unanswered.get(identify(key, kind, undefined));
    if (!writes || writes.held.length === mostHeld) return request;
    writes.held.push(request);
    return undefined;
  }
}

/** With `generateName`, only the response tells the name. */
function identify(key: string, kind: string, name: string | undefined): string {
  return `${key} ${kind} ${name ?? ''}`;
}
