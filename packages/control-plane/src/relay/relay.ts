import { once } from 'node:events';
import { createSecureServer, type Http2SecureServer as Server } from 'node:http2';
import type { Socket } from 'node:net';
import { listen, trackSockets, type KeyPair } from '@keelson/tls';
import { writeKubeconfig } from '../kubeconfig.js';
import type { Incoming } from './downstream.js';
import { exchange, reportFailure, type RelayState } from './exchange.js';
import type { FaultRelay } from './fault-relay.js';
import {
  Faults,
  type DelayOptions,
  type Effect,
  type FailOptions,
  type Fault,
  type FaultOptions,
} from './faults.js';
import { matches, type RequestMatch } from './match.js';
import type { RelayedRequest } from './relayed-request.js';
import type { RelayedWatch } from './relayed-watch.js';
import { StreamingListProbe } from './streaming-list-probe.js';
import { relayUpgrade } from './upgrade.js';
import { Upstream } from './upstream.js';

export interface RelayOptions {
  /** The API server's URL. */
  upstream: string;
  /** PEM that verifies both the API server and `serving`. */
  ca: string;
  /** Valid for 127.0.0.1. */
  serving: KeyPair;
  /** Where to write the kubeconfig. */
  directory: string;
  /** The kubeconfig's bearer token. */
  token: string;
}

/**
 * A loopback proxy that records requests to an API server, and misbehaves on demand.
 *
 * @example
 * const relay = await plane.startRelay();
 * relay.fail({ verb: 'list', resource: 'pods' }, { code: 429, retryAfterSeconds: 1, times: 2 });
 */
export class Relay implements FaultRelay {
  readonly url: string;
  readonly kubeconfig: string;
  readonly requests: RelayedRequest[] = [];
  readonly #state: RelayState;
  readonly #server: Server;
  readonly #sockets: ReadonlySet<Socket>;

  private constructor({ upstream, directory, ca, token }: RelayOptions, server: Server, url: string) {
    this.url = url;
    this.kubeconfig = writeKubeconfig(directory, { server: url, ca, token });
    const { requests } = this;
    this.#state = {
      upstream: new Upstream(upstream, ca),
      faults: new Faults(),
      requests,
      watches: new Set(),
      streamingLists: new StreamingListProbe(),
    };
    this.#server = server;
    this.#sockets = trackSockets(server);
    server.on('request', (incoming, response) => {
      exchange(this.#state, incoming, response).catch((error: unknown) => reportFailure(response, error));
    });
    server.on('upgrade', (incoming: Incoming, socket: Socket, head: Buffer) =>
      relayUpgrade(this.#state, incoming, socket, head),
    );
  }

  static async start(options: RelayOptions): Promise<Relay> {
    // The server never times a client out: only faults end connections.
    const server = createSecureServer({
      ...options.serving,
      allowHTTP1: true,
      noDelay: true,
      // In MiB. A held watch or a slow client may leave much unsent.
      maxSessionMemory: 1024,
      maxHeaderListPairs: 2000,
      // The API server's own default.
      settings: { maxConcurrentStreams: 100 },
    });
    Object.assign(server, { keepAliveTimeout: 0, requestTimeout: 0 });
    const url = await listen(server, '127.0.0.1', 0);
    try {
      return new Relay(options, server, url);
    } catch (error) {
      await once(server.close(), 'close');
      throw error;
    }
  }

  get openWatches(): number {
    return this.#state.watches.size;
  }

  /** Connections from clients, idle ones included. */
  get openSockets(): number {
    return this.#sockets.size;
  }

  matching(match: RequestMatch = {}): RelayedRequest[] {
    return this.requests.filter((request) => matches(match, request));
  }

  count(match?: RequestMatch): number {
    return this.matching(match).length;
  }

  clear(): void {
    this.requests.length = 0;
  }

  fail(match: RequestMatch, failure: FailOptions): Fault {
    return this.#state.faults.add({ type: 'fail', failure }, match, failure);
  }

  reset(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'reset' }, match, options);
  }

  closeEmpty(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'closeEmpty' }, match, options);
  }

  hang(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'hang' }, match, options);
  }

  delay(match: RequestMatch, options: DelayOptions): Fault {
    return this.#state.faults.add({ type: 'delay', ms: options.duration }, match, options);
  }

  loseResponse(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'loseResponse' }, match, options);
  }

  hold(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'hold' }, match, options);
  }

  holdResponse(match: RequestMatch, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'holdResponse' }, match, options);
  }

  /** Answers each list that accepts any version, by `resourceVersion=0`, from this past one. So does a server that is behind. */
  fallBehind(resourceVersion: string): Fault {
    const acceptsAny: RequestMatch = ({ verb, query }) =>
      verb === 'list' && query.get('resourceVersion') === '0' && !query.has('watch');
    return this.#state.faults.add({ type: 'fallBehind', resourceVersion }, acceptsAny);
  }

  holdWatches(match: RequestMatch = {}): Fault {
    return this.#addWatchFault({ type: 'holdWatches' }, match);
  }

  lagWatches(match: RequestMatch, { duration }: Pick<DelayOptions, 'duration'>): Fault {
    return this.#addWatchFault({ type: 'lagWatches', ms: duration }, match);
  }

  stallWatches(match?: RequestMatch): void {
    for (const watch of this.#watches(match)) watch.stall();
  }

  cutWatches(match?: RequestMatch): void {
    for (const watch of this.#takeWatches(match)) watch.cut();
  }

  expireWatches(match?: RequestMatch): void {
    for (const watch of this.#takeWatches(match)) watch.expire();
  }

  clearFaults(): void {
    this.#state.faults.clear();
  }

  /** Destroys every connection. Held requests are never forwarded. */
  async close(): Promise<void> {
    const socketsClosed = [...this.#sockets].map((socket) => once(socket.destroy(), 'close'));
    const serverClosed = new Promise((resolve) => this.#server.close(resolve));
    this.#state.upstream.close();
    this.cutWatches();
    this.clearFaults();
    await Promise.allSettled([...socketsClosed, serverClosed]);
  }

  #addWatchFault(effect: Effect, match: RequestMatch): Fault {
    const fault = this.#state.faults.add(effect, match);
    void fault.removed.then(() => this.#watches().forEach((watch) => watch.flush()));
    return fault;
  }

  #watches(match: RequestMatch = {}): RelayedWatch[] {
    return [...this.#state.watches].filter((watch) => matches(match, watch.request));
  }

  /** The watches leave `openWatches` at once, so that a test can go on to wait for their replacements. */
  #takeWatches(match?: RequestMatch): RelayedWatch[] {
    return this.#watches(match).filter((watch) => this.#state.watches.delete(watch));
  }
}
