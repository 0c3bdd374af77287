import type { KeyPair } from '../certificate-authority.js';
import { writeKubeconfig } from '../kubeconfig.js';
import { exchange, type RelayState } from './exchange.js';
import { Faults, type Effect, type Fault, type FaultOptions } from './faults.js';
import { Listener } from './listener.js';
import { matches, type Match } from './match.js';
import type { RelayedRequest } from './relayed-request.js';
import type { RelayedWatch } from './relayed-watch.js';
import type { FailOptions } from './status.js';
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
 * relay.fail({ verb: 'list', resource: 'pods' }, { code: 429, retryAfter: 1, times: 2 });
 */
export class Relay {
  readonly url: string;
  /** The path of a kubeconfig that leads through this relay. */
  readonly kubeconfig: string;
  /** In order of arrival, refused ones included. */
  readonly requests: RelayedRequest[];
  readonly #state: RelayState;
  readonly #listener: Listener;

  private constructor({ directory, ca, token }: RelayOptions, state: RelayState, listener: Listener) {
    this.url = listener.url;
    this.kubeconfig = writeKubeconfig(directory, { server: this.url, ca, token });
    this.requests = state.requests;
    this.#state = state;
    this.#listener = listener;
  }

  static async start(options: RelayOptions): Promise<Relay> {
    const upstream = new Upstream(options.upstream, options.ca);
    const state: RelayState = { upstream, faults: new Faults(), requests: [], watches: new Set() };
    const listener = await Listener.start(options.serving, (...message) => exchange(state, ...message));
    try {
      return new Relay(options, state, listener);
    } catch (error) {
      await listener.close();
      throw error;
    }
  }

  /** Watches that the client has the headers of, and that neither side has closed. */
  get openWatches(): number {
    return this.#state.watches.size;
  }

  /** Connections from clients, idle ones included. */
  get openSockets(): number {
    return this.#listener.openSockets;
  }

  matching(match: Match = {}): RelayedRequest[] {
    return this.requests.filter((request) => matches(match, request));
  }

  count(match?: Match): number {
    return this.matching(match).length;
  }

  /** Forgets the recorded requests. */
  clear(): void {
    this.requests.length = 0;
  }

  /** Answers with a Status, without forwarding. */
  fail(match: Match, failure: FailOptions): Fault {
    return this.#state.faults.add({ type: 'fail', failure }, match, failure);
  }

  /** Destroys the socket, without forwarding. */
  reset(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'reset' }, match, options);
  }

  /** Answers 200 with no body, without forwarding. */
  closeEmpty(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'closeEmpty' }, match, options);
  }

  /** Never forwards and never answers, even after the fault is removed. */
  hang(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'hang' }, match, options);
  }

  /** Waits before forwarding. */
  delay(match: Match, options: FaultOptions & { ms: number }): Fault {
    return this.#state.faults.add({ type: 'delay', ms: options.ms }, match, options);
  }

  /** Lets the server finish, then destroys the socket. */
  loseResponse(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'loseResponse' }, match, options);
  }

  /** Forwards only when the fault is removed. */
  hold(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'hold' }, match, options);
  }

  /** Forwards at once, and answers when the fault is removed. */
  holdResponse(match: Match, options?: FaultOptions): Fault {
    return this.#state.faults.add({ type: 'holdResponse' }, match, options);
  }

  /** Open and future watches deliver nothing until the fault is removed, and then catch up. */
  holdWatches(match: Match = {}): Fault {
    return this.#addWatchFault({ type: 'holdWatches' }, match);
  }

  /** Open and future watches deliver each event `ms` late. */
  lagWatches(ms: number, match: Match = {}): Fault {
    return this.#addWatchFault({ type: 'lagWatches', ms }, match);
  }

  /** The open watches go silent and stay open, whatever the server does. */
  stallWatches(match?: Match): void {
    for (const watch of this.#watches(match)) watch.stall();
  }

  /** Destroys the sockets of the open watches. */
  cutWatches(match?: Match): void {
    for (const watch of this.#takeWatches(match)) watch.cut();
  }

  /** The open watches lose their undelivered events, get an ERROR event with 410 Expired, and end. */
  expireWatches(match?: Match): void {
    for (const watch of this.#takeWatches(match)) watch.expire();
  }

  clearFaults(): void {
    this.#state.faults.clear();
  }

  /** Destroys every connection. Held requests are never forwarded. */
  async close(): Promise<void> {
    const closed = this.#listener.close();
    this.#state.upstream.close();
    this.cutWatches();
    this.clearFaults();
    await closed;
  }

  #addWatchFault(effect: Effect, match: Match): Fault {
    const fault = this.#state.faults.add(effect, match);
    void fault.removed.then(() => this.#watches().forEach((watch) => watch.flush()));
    return fault;
  }

  #watches(match: Match = {}): RelayedWatch[] {
    return [...this.#state.watches].filter((watch) => matches(match, watch.request));
  }

  /** They leave `openWatches` at once, so that a test can go on to wait for their replacements. */
  #takeWatches(match?: Match): RelayedWatch[] {
    return this.#watches(match).filter((watch) => this.#state.watches.delete(watch));
  }
}
