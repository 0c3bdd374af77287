import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import type { KeyPair } from '../certificate-authority.js';
import { explain } from '../errors.js';
import { failureStatus } from './status.js';

type Handler = (incoming: IncomingMessage, response: ServerResponse) => Promise<void>;

/** A loopback HTTPS server that never times a client out: only faults end connections. */
export class Listener {
  readonly #server: Server;
  readonly #sockets = new Set<Duplex>();

  private constructor(serving: KeyPair, handle: Handler) {
    this.#server = createServer({ ...serving, keepAliveTimeout: 0, requestTimeout: 0, noDelay: true });
    this.#server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
      handle(incoming, response).catch((error: unknown) => reportFailure(response, error));
    });
    this.#server.on('connection', (socket: Duplex) => {
      this.#sockets.add(socket);
      socket.on('close', () => this.#sockets.delete(socket));
    });
  }

  static async start(serving: KeyPair, handle: Handler): Promise<Listener> {
    const listener = new Listener(serving, handle);
    await once(listener.#server.listen(0, '127.0.0.1'), 'listening');
    return listener;
  }

  get url(): string {
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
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
