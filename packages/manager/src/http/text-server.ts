import { once } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import { Server as TlsServer } from 'node:https';
import type { Socket } from 'node:net';
import type { Logger } from '@keelson/client';
import { toError } from '@keelson/timing';
import { listen, trackSockets, type KeyPair } from '@keelson/tls';
import { http } from '@keelson/transport';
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
  readonly #sockets: ReadonlySet<Socket>;
  #url = '';

  private constructor(route: Route, log: Logger, certificate: KeyPair | undefined) {
    const limits = { headersTimeout: 10_000, requestTimeout: 10_000 };
    this.#server = certificate
      ? new TlsServer({ ...limits, ...certificate, handshakeTimeout: 10_000 })
      : http.createServer(limits);
    this.#server.on('request', (request, response) => {
      void answer(route, request, log).then(({ code, body, headers }) =>
        response.writeHead(code, { ...defaultHeaders, ...headers }).end(body),
      );
    });
    this.#sockets = trackSockets(this.#server);
  }

  static async listen(
    { option, host, port }: BindAddress,
    route: Route,
    log: Logger,
    certificate?: KeyPair,
  ): Promise<TextServer> {
    const server = new TextServer(route, log, certificate);
    server.#url = await listen(server.#server, host, port).catch((cause: unknown) => {
      throw new Error(
        `Cannot listen on ${host ?? ''}:${port}: ${toError(cause).message}. Free the port, or change ${option}.`,
        { cause },
      );
    });
    return server;
  }

  get url(): string {
    return this.#url;
  }

  /** Applies to new connections. Open connections keep the certificate that they started with. */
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
