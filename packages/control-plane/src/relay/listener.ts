import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { Duplex } from 'node:stream';
import { listen, trackSockets, type KeyPair } from '@keelson/tls';
import { explain } from '../errors.js';
import { failureStatus } from './status.js';

type Handler = (incoming: IncomingMessage, response: ServerResponse) => Promise<void>;

/** A loopback HTTPS server that never times a client out: only faults end connections. */
export class Listener {
  readonly #server: Server;
  readonly #sockets: ReadonlySet<Duplex>;
  #url = '';

  private constructor(serving: KeyPair, handle: Handler) {
    this.#server = createServer({ ...serving, keepAliveTimeout: 0, requestTimeout: 0, noDelay: true });
    this.#server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
      handle(incoming, response).catch((error: unknown) => reportFailure(response, error));
    });
    this.#sockets = trackSockets(this.#server);
  }

  static async start(serving: KeyPair, handle: Handler): Promise<Listener> {
    const listener = new Listener(serving, handle);
    listener.#url = await listen(listener.#server, '127.0.0.1', 0);
    return listener;
  }

  get url(): string {
    return this.#url;
  }

  get openSockets(): number {
    return this.#sockets.size;
  }

  async close(): Promise<void> {
    const closed = [...this.#sockets].map((socket) => once(socket.destroy(), 'close'));
    await Promise.allSettled([...closed, new Promise((resolve) => this.#server.close(resolve))]);
  }
}

/** Makes a mistake such as a throwing match function visible to the test. */
function reportFailure(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const status = failureStatus({ code: 502, message: `the relay itself failed: ${explain(error)}` });
  response.writeHead(502, { 'content-type': 'application/json' }).end(JSON.stringify(status));
}
