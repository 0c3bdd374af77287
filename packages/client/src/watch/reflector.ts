import { groupOf, type KindRef, type KubeObject, type StoredObject } from '@keelson/resource';
import { jitteredBackoff, pause, toError } from '@keelson/timing';
import { Observable, type Subscriber } from 'rxjs';
import type { ListRequest, RawEventType, Selection } from '../backend.js';
import { ApiError, hasCause, isExpired, KindNotFoundError } from '../errors.js';
import { retryAfter } from '../http/retry.js';
import type { Connection } from '../open-connection.js';
import { isBuiltInGroup, type ApiResource } from '../rest/discovery.js';
import { untraced } from '../tracing.js';
import { isNewer, isOrdered } from './resource-version.js';

export interface ReflectorOptions extends Selection {
  kind: KindRef<KubeObject>;
  namespace?: string | undefined;
  metadataOnly?: boolean | undefined;
  /** Lets the first list come from the server's cache, which is cheaper and may lag. */
  allowStale?: boolean;
  /** How long a watch may be silent before it counts as dead. Default: 60 s. */
  stallTimeout?: number | undefined;
}

/** A list is `listing`, any number of `item`s, then `listed`. One that fails before `listed` counts for nothing. */
export type ReflectorEvent =
  | { type: 'listing'; consistent: boolean }
  | { type: 'item'; object: StoredObject }
  | { type: 'listed'; version: string }
  | { type: 'watching' }
  | { type: RawEventType; object: StoredObject }
  | { type: 'failed'; error: Error };

/** Lists, then watches for ever: resumes after a break, and lists again when it cannot. Failures are events. */
export function listAndWatch(connection: Connection, options: ReflectorOptions): Observable<ReflectorEvent> {
  return new Observable((subscriber) => {
    const stopped = new AbortController();
    const complete = (): void => subscriber.complete();
    const { closed } = connection;
    if (closed.aborted) complete();
    else void untraced(() => new Reflector(connection, options, subscriber, stopped.signal).run());
    closed.addEventListener('abort', complete);
    return () => {
      closed.removeEventListener('abort', complete);
      stopped.abort();
    };
  });
}

/** The server's present resourceVersion for a collection, from a list of at most one item. */
export async function currentVersion(connection: Connection, request: ListRequest): Promise<string> {
  const { resource, namespace, signal } = request;
  // RBAC may allow just the one name that is watched.
  const fields = request.fields?.filter(({ field }) => field === 'metadata.name');
  const probe = { resource, namespace, fields, signal, metadataOnly: true };
  return (await connection.streams.listEach(probe, { query: { limit: 1 }, retry: false }, () => undefined))
    .resourceVersion;
}

/** `verify` checks that the server still has the history that a resumed watch needs. */
type Step = 'list' | 'verify' | 'watch';

/** A watch that ends sooner than this, with nothing delivered, is not retried at once. */
const shortWatch = 1000;

/** client-go's reflector, as a state machine: `#step` says which request comes next. */
class Reflector {
  readonly #connection: Connection;
  readonly #options: ReflectorOptions;
  readonly #out: Subscriber<ReflectorEvent>;
  readonly #signal: AbortSignal;
  #step: Step = 'list';
  #version: string | undefined;
  #isNamespaced: boolean | undefined;
  #failures = 0;
  #streamingFailed = false;

  constructor(
    connection: Connection,
    options: ReflectorOptions,
    out: Subscriber<ReflectorEvent>,
    signal: AbortSignal,
  ) {
    this.#connection = connection;
    this.#options = options;
    this.#out = out;
    this.#signal = signal;
  }

  async run(): Promise<void> {
    while (!this.#isOver()) {
      try {
        await this.#advance();
      } catch (error) {
        if (!this.#isOver()) await this.#recover(toError(error));
      }
    }
  }

  #isOver(): boolean {
    return this.#signal.aborted;
  }

  async #advance(): Promise<void> {
    const { namespace, labels, fields, metadataOnly } = this.#options;
    const signal = this.#signal;
    const resource = await this.#resolve();
    const request = {
      resource,
      namespace: resource.namespaced ? namespace : undefined,
      labels,
      fields,
      metadataOnly,
      signal,
    };
    if (this.#step === 'watch') await this.#watch(request, { resourceVersion: this.#version });
    else if (this.#step === 'verify') await this.#verify(request);
    else if (this.#connection.discovery.servesStreamingLists && !this.#streamingFailed)
      await this.#streamList(request);
    else await this.#list(request);
  }

  /** After a break, a CRD may have been made again with the other scope, and the URL for all namespaces would not tell. */
  async #resolve(): Promise<ApiResource> {
    const { kind } = this.#options;
    const mayHaveChanged =
      this.#version !== undefined && this.#step !== 'watch' && !isBuiltInGroup(groupOf(kind));
    const resource = await this.#connection.discovery[mayHaveChanged ? 'refresh' : 'resolve'](
      kind,
      this.#signal,
    );
    if (resource.namespaced !== this.#isNamespaced) this.#step = 'list';
    this.#isNamespaced = resource.namespaced;
    return resource;
  }

  async #list(request: ListRequest): Promise<void> {
    // Only the first list may be stale. A later one could take the store back to before what it has shown.
    const consistent = this.#version !== undefined || !this.#options.allowStale;
    this.#out.next({ type: 'listing', consistent });
    const query = { resourceVersion: consistent ? undefined : '0' };
    const { resourceVersion } = await this.#connection.streams.listEach(
      request,
      { query, retry: false },
      (object) => this.#out.next({ type: 'item', object }),
    );
    this.#listed(resourceVersion);
  }

  async #streamList(request: ListRequest): Promise<void> {
    this.#out.next({ type: 'listing', consistent: true });
    // Whatever keeps the stream from reaching the end of its items, a plain list is tried next.
    this.#streamingFailed = true;
    try {
      await this.#watch(request, { sendInitialEvents: true, resourceVersionMatch: 'NotOlderThan' });
    } catch (error) {
      // 422 where the feature is off; an ERROR event with 500 where etcd is too old for it.
      const isRefusal = error instanceof ApiError && [400, 403, 422, 500].includes(error.code);
      if (this.#step !== 'list' || !isRefusal) throw error;
      // A 400 or 403 is about this watch alone, and the plain list says better what is wrong.
      if (error.code > 403) this.#connection.discovery.servesStreamingLists = false;
    }
  }

  #listed(version: string): void {
    this.#version = version;
    this.#step = 'watch';
    this.#streamingFailed = false;
    this.#out.next({ type: 'listed', version });
  }

  async #watch(request: ListRequest, start: Record<string, string | boolean | undefined>): Promise<void> {
    const { stallTimeout = 60_000 } = this.#options;
    // The server ends a healthy watch before it could be taken for a stalled one.
    const timeoutSeconds = Math.max(
      1,
      Math.floor((Math.min(stallTimeout, 3_600_000) / 1000) * (0.6 + Math.random() * 0.2)),
    );
    const began = this.#connection.clock.monotonic();
    const before = this.#version;
    try {
      await this.#connection.streams.watch(
        request,
        { query: { ...start, timeoutSeconds }, idleTimeout: stallTimeout },
        {
          open: () => {
            if (this.#step === 'watch') this.#out.next({ type: 'watching' });
          },
          event: (type, object) => this.#receive(type, object),
        },
      );
    } finally {
      if (this.#step === 'watch' && this.#connection.clock.monotonic() - began >= shortWatch)
        this.#failures = 0;
    }
    const lasted = this.#connection.clock.monotonic() - began;
    // A watch that ran until its timeout ended normally. An earlier end may mean that the server restarted.
    if (this.#step !== 'watch' || lasted >= timeoutSeconds * 1000) return;
    if (lasted < shortWatch && this.#version === before) {
      throw new Error(
        `The watch of ${request.resource.plural} closed as soon as it opened. Check any proxy on the way.`,
      );
    }
    this.#step = 'verify';
  }

  #receive(type: RawEventType, object: StoredObject): void {
    const { resourceVersion, annotations } = object.metadata;
    if (this.#step === 'watch') {
      this.#version = resourceVersion;
      this.#failures = 0;
      this.#out.next({ type, object });
    } else if (type === 'ADDED') {
      this.#out.next({ type: 'item', object });
    } else if (type === 'BOOKMARK' && annotations?.['k8s.io/initial-events-end']) {
      this.#listed(resourceVersion);
      this.#out.next({ type: 'watching' });
    } else if (type !== 'BOOKMARK') {
      throw new Error('the server sent a change before the end of its streaming list');
    }
  }

  /** A server that was restored from a backup accepts a watch from a version that it has yet to reach, and stays silent. */
  async #verify(request: ListRequest): Promise<void> {
    const seen = this.#version ?? '';
    const wentBack = isOrdered(seen) && isNewer(seen, await currentVersion(this.#connection, request));
    this.#step = wentBack ? 'list' : 'watch';
  }

  async #recover(error: Error): Promise<void> {
    const isMissing = error instanceof KindNotFoundError;
    const lostHistory =
      isExpired(error) || (error instanceof ApiError && hasCause(error.status, 'ResourceVersionTooLarge'));
    if (isMissing || lostHistory) this.#step = 'list';
    else if (this.#step === 'watch') this.#step = 'verify';

    // An expired resourceVersion is routine, and is reported only if it keeps happening.
    if (!lostHistory || this.#failures > 1) this.#out.next({ type: 'failed', error });
    const backoff = jitteredBackoff(this.#failures++, 100, isMissing ? 2000 : 10_000);
    await pause(Math.max(backoff, retryAfter(error) ?? 0), this.#signal, this.#connection.clock);
  }
}
