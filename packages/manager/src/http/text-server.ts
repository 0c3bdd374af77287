import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { toError, type Logger } from '@keelson/client';
import type { BindAddress } from './bind-address.js';

export interface TextAnswer {
  code: number;
  body: string;
  contentType?: string;
}

/** Resolves to `undefined` for a path that it does not serve. */
export type Route = (url: URL, request: IncomingMessage) => Promise<TextAnswer | undefined>;

/** A small read-only HTTP server. */
export class TextServer {
  readonly url: string;
  readonly #server: Server;

  private constructor(server: Server) {
    const { address, port } = server.address() as AddressInfo;
    const host = ['::', '0.0.0.0'].includes(address) ? '127.0.0.1' : address;
    this.url = `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
    this.#server = server;
  }

  static async listen({ option, host, port }: BindAddress, route: Route, log: Logger): Promise<TextServer> {
    const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, (request, response) => {
      void answer(route, request, log).then(({ code, body, contentType = 'text/plain; charset=utf-8' }) => {
        response
          .writeHead(code, { 'content-type': contentType, 'x-content-type-options': 'nosniff' })
          .end(body);
      });
    });
    try {
      await once(server.listen(port, host), 'listening');
    } catch (cause) {
      throw new Error(
        `Cannot listen on ${host ?? ''}:${port}: ${toError(cause).message}. Free the port, or change ${option}.`,
        { cause },
      );
    }
    return new TextServer(server);
  }

  async close(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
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
