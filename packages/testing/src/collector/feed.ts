import {
  isNewer,
  KindNotFoundError,
  listAndWatch,
  type Connection,
  type ReflectorEvent,
} from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import { jitteredBackoff, sleep, type CancelTimer } from '@keelson/timing';
import type { ServedKind } from './served-kinds.js';

export interface FeedListener {
  /** `objects` already shows the change. */
  changed(object: StoredObject, isGone: boolean): void;
  failed(): void;
}

/** How long a kind that needs a conversion webhook is waited for, and how long any other. */
const [fragilePatience, patience] = [2000, 10_000];

/** The collector reads the spec of these kinds. For all others, the metadata is enough. */
const readInFull = ['v1 Namespace', 'apiextensions.k8s.io/v1 CustomResourceDefinition'];

/** Keeps the objects of one kind, by uid. */
export class Feed {
  objects = new Map<string, StoredObject>();
  kind: ServedKind;
  readonly #connection: Connection;
  readonly #listener: FeedListener;
  #state: 'listing' | 'watching' | 'failed' | 'stopped' = 'listing';
  #version = '0';
  #incoming = new Map<string, StoredObject>();
  #failures = 0;
  #subscription: { unsubscribe(): void } | undefined;
  #cancelRetry: CancelTimer | undefined;

  constructor(connection: Connection, kind: ServedKind, listener: FeedListener) {
    this.kind = kind;
    this.#connection = connection;
    this.#listener = listener;
    this.#subscribe();
  }

  /** Whether there is nothing to wait for: the list has arrived, or `isExcused` holds. */
  get isReady(): boolean {
    return this.#state === 'watching' || this.isExcused();
  }

  switchTo(kind: ServedKind): void {
    if (kind.apiVersion === this.kind.apiVersion && kind.isFragile === this.kind.isFragile) return;
    this.kind = kind;
    this.#state = 'listing';
    this.#subscribe();
  }

  /** Resolves once `objects` is no older than this call. */
  async catchUp(): Promise<void> {
    if (this.isExcused()) return;
    const signal = AbortSignal.timeout(this.kind.isFragile ? fragilePatience : patience);
    try {
      const resource = await this.#connection.discovery.resolve(this.kind, signal);
      const listed = new Set<string>();
      let newest = '0';
      const request = { resource, metadataOnly: true, signal };
      const list = await this.#connection.streams.listEach(request, { retry: false }, ({ metadata }) => {
        listed.add(metadata.uid);
        if (isNewer(metadata.resourceVersion, newest)) newest = metadata.resourceVersion;
      });
      const isDeleted = ({ metadata }: StoredObject): boolean =>
        !listed.has(metadata.uid) && !isNewer(metadata.resourceVersion, list.resourceVersion);
      const isBehind = (): boolean =>
        !this.isReady || isNewer(newest, this.#version) || [...this.objects.values()].some(isDeleted);
      while (!this.isExcused() && isBehind()) await sleep(5, signal, this.#connection.clock);
    } catch (error) {
      if (this.#state === 'stopped' || error instanceof KindNotFoundError) return;
      this.#fail();
      if (!this.kind.isFragile) throw error;
    }
  }

  stop(): void {
    this.#state = 'stopped';
    this.#unsubscribe();
  }

  /** One kind whose conversion webhook is down must not hold up all the others. */
  isExcused(): boolean {
    return this.#state === 'stopped' || (this.#state === 'failed' && this.kind.isFragile === true);
  }

  #subscribe(): void {
    this.#unsubscribe();
    const { kind } = this;
    const metadataOnly = !readInFull.includes(`${kind.apiVersion} ${kind.kind}`);
    // Some sixty idle watches would otherwise be renewed every minute.
    const stallTimeout = 3_600_000;
    // A server that refuses streaming lists would be asked once for every group version.
    const events = listAndWatch(this.#connection, {
      kind,
      metadataOnly,
      stallTimeout,
      avoidsStreaming: true,
    });
    this.#subscription = events.subscribe((event) => this.#receive(event));
  }

  #unsubscribe(): void {
    this.#cancelRetry?.();
    this.#subscription?.unsubscribe();
  }

  #receive(event: ReflectorEvent): void {
    if (event.type === 'failed') this.#fail();
    else if (event.type === 'listing') this.#incoming = new Map();
    else if (event.type === 'item') this.#incoming.set(event.object.metadata.uid, trimmed(event.object));
    else if (event.type === 'listed') this.#replace(event.version);
    else if (event.type !== 'watching' && event.type !== 'BOOKMARK') {
      const { uid, resourceVersion } = event.object.metadata;
      this.#version = resourceVersion;
      if (event.type === 'DELETED') this.objects.delete(uid);
      else this.objects.set(uid, trimmed(event.object));
      this.#listener.changed(event.object, event.type === 'DELETED');
    }
  }

  #replace(version: string): void {
    const before = this.objects;
    this.objects = this.#incoming;
    this.#version = version;
    this.#state = 'watching';
    this.#failures = 0;
    for (const [uid, object] of before) if (!this.objects.has(uid)) this.#listener.changed(object, true);
    for (const object of this.objects.values()) this.#listener.changed(object, false);
  }

  /** Starts afresh, and sooner than `listAndWatch` would resume: a test does not wait out a long backoff. */
  #fail(): void {
    this.#unsubscribe();
    this.#state = 'failed';
    this.#listener.failed();
    this.#cancelRetry = this.#connection.clock.setTimer(
      () => this.#subscribe(),
      jitteredBackoff(this.#failures++, 50, 1000),
    );
  }
}

function trimmed(object: StoredObject): StoredObject {
  const { managedFields, annotations, ...metadata } = object.metadata;
  return { ...object, metadata };
}
