import type { Agent, ClientRequest, RequestOptions } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import type { Dialer } from './dialer.js';
import { http } from './node-http.js';
import type { RoundTrip } from './round-trip.js';

// Idle sockets go before the API server's 90 s or a load balancer's 60 s would close them under a request.
const keepAlive = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 30_000, maxFreeSockets: 64 };

/** Keep-alive sockets for HTTP/1.1: one for each request in flight, and one for each watch. */
export class Http1Pool {
  readonly #module: typeof http | typeof https;
  readonly #address: Pick<RequestOptions, 'protocol' | 'hostname' | 'port'>;
  readonly #agent: Agent;
  #spare: Socket | undefined;

  /** `spare` is a socket that is open already. The first request uses it. */
  constructor(dialer: Dialer, spare?: Socket) {
    const { protocol, hostname, port } = urlToHttpOptions(dialer.server);
    this.#address = { protocol, hostname, port };
    this.#module = protocol === 'http:' ? http : https;
    this.#spare = spare?.unref();
    const createConnection = (_options: unknown, done: (error: unknown, socket?: Socket) => void): void => {
      const dialing = this.#spare?.writable ? Promise.resolve(this.#spare.ref()) : dialer.dial(['http/1.1']);
      this.#spare = undefined;
      dialing.then((socket) => done(null, socket.setNoDelay()), done);
    };
    this.#agent = Object.assign(new this.#module.Agent(keepAlive), { createConnection });
  }

  /** For a caller that reads the response itself. */
  request({ method, path, headers }: Pick<RoundTrip, 'method' | 'path' | 'headers'>): ClientRequest {
    const { protocol, hostname, port } = this.#address;
    return this.#module.request({ protocol, hostname, port, method, path, headers, agent: this.#agent });
  }

  send(trip: RoundTrip): void {
    const outgoing = this.request(trip);
    trip.cancel = (): void => void outgoing.destroy();
    outgoing.on('error', (error) => trip.fail(error));
    outgoing.on('response', (response) => trip.respond(response.statusCode ?? 0, response.headers, response));
    outgoing.once('socket', () => {
      if (trip.begin()) outgoing.end(trip.body);
    });
  }

  close(): void {
    this.#spare?.destroy();
    this.#agent.destroy();
  }
}
