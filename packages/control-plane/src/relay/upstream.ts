import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Agent, request as send } from 'node:https';
import { connect, createSecureContext, type TLSSocket } from 'node:tls';
import type { Incoming } from './downstream.js';

const hopByHop = new Set([
  'connection',
  'keep-alive',
  'transfer-encoding',
  'upgrade',
  'te',
  'host',
  'expect',
]);

/** The headers that a proxy passes on, with repeated ones (`Warning`, `Impersonate-Group`) kept apart. */
export function endToEndHeaders(rawHeaders: string[]): OutgoingHttpHeaders {
  const headers: Record<string, string[]> = {};
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name = '', value = ''] = rawHeaders.slice(at, at + 2);
    const key = name.toLowerCase();
    if (!hopByHop.has(key) && !key.startsWith(':')) (headers[key] ??= []).push(value);
  }
  return headers;
}

/** The relay's connections to the API server. */
export class Upstream {
  readonly #url: string;
  readonly #agent: Agent;
  #closed = false;

  constructor(url: string, ca: string) {
    this.#url = url;
    // Each watch takes a connection, which would otherwise parse the certificate again.
    this.#agent = new Agent({ secureContext: createSecureContext({ ca }), keepAlive: true });
  }

  /** Resolves when the headers of the answer arrive. */
  forward(incoming: Incoming, body: Buffer): Promise<IncomingMessage> {
    if (this.#closed) return Promise.reject(new Error('The relay is closed.'));
    const headers = endToEndHeaders(incoming.rawHeaders);
    if (body.length > 0) headers['content-length'] = String(body.length);
    // A compressed watch could not be split into events.
    if (/[?&]watch=/.test(incoming.url)) delete headers['accept-encoding'];
    const options = { agent: this.#agent, method: incoming.method, path: incoming.url, headers };
    return new Promise((resolve, reject) => send(this.#url, options, resolve).on('error', reject).end(body));
  }

  /** A socket of its own, for a request that leaves HTTP behind. */
  connect(): TLSSocket {
    const { hostname: host, port } = new URL(this.#url);
    return connect({ host, port: Number(port), secureContext: this.#agent.options.secureContext });
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }
}
