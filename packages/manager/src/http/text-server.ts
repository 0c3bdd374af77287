import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { Server as TlsServer } from 'node:https';
import type { Socket } from 'node:net';
import type { Logger } from '@keelson/client';
import { toError } from '@keelson/timing';
import { urlOf, type KeyPair } from '@keelson/webhook';
import type { BindAddress } from './bind-address.js';

export interface TextAnswer {
  code: number;
  body: string;
  headers?: Record<string, string>;
}

const defaultHeaders = { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' };

/** Resolves to `undefined` for a path that it does not serve. */
export type Route = (url: URL, request: IncomingMessage) => Promise<TextAnswer | undefined>;

/** A small read-only HTTP server. Given a certificate, it speaks TLS. */
export class TextServer {
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  #url = '';

  private constructor(route: Route, log: Logger, certificate: KeyPair | undefined) {
    const limits = { headersTimeout: 10_000, requestTimeout: 10_000 };
    this.#server = certificate
      ? new TlsServer({ ...limits, ...certificate, handshakeTimeout: 10_000 })
      : createServer(limits);
    this.#server.on('request', (request, response) => {
      void answer(route, request, log).then(({ code, body, headers }) =>
        response.writeHead(code, { ...defaultHeaders, ...headers }).end(body),
      );
    });
    // closeAllConnections() misses those that are still in the TLS handshake.
    this.#server.on('connection', (socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
  }

  static async listen(
    { option, host, port }: BindAddress,
    route: Route,
    log: Logger,
    certificate?: KeyPair,
  ): Promise<TextServer> {
    const server = new TextServer(route, log, certificate);
    try {
      await once(server.#server.listen(port, host), 'listening');
    } catch (cause) {
      throw new Error(
        `Cannot listen on ${host ?? ''}:${port}: ${toError(cause).message}. Free the port, or change ${option}.`,
        { cause },
      );
    }
    server.#url = urlOf(server.#server);
    return server;
  }

  get url(): string {
    return this.#url;
  }

  /** For new connections. Open ones go on. */
  useCertificate(certificate: KeyPair): void {
    if (this.#server instanceof TlsServer) this.#server.setSecureContext(certificate);
  }

  async close(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }
}

async function answer(route: Route, request: IncomingMessage, log: Logger): Promise<TextAnswer> {
  const address = `http://localhost${request.url ?? ''}`;
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return { code: 405, body: 'Only GET is served.\n' };
  try {
    return (
      (URL.canParse(address) && (await route(new URL(address), request))) || {
        code: 404,
        body: 'Not found.\n',
      }
    );
  } catch (err) {
    log.error({ err }, 'A request to the manager failed');
    return { code: 500, body: 'Internal error. See the log.\n' };
  }
}
