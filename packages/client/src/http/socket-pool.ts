import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import type { Credentials } from '../connection/cluster.js';

// Idle sockets go before the API server's 90 s or a load balancer's 60 s would close them under a request.
const keepAlive = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 30_000, maxFreeSockets: 64 };

/** One keep-alive agent, replaced when the certificates change. */
export class SocketPool {
  readonly #server: URL;
  #current: { tls: Credentials['tls']; agent: http.Agent } | undefined;

  constructor(server: URL) {
    this.#server = server;
  }

  agentFor(tls: Credentials['tls']): http.Agent {
    if (this.#current?.tls !== tls) {
      // Requests under way finish on the old agent, whose idle sockets then time out.
      this.#current = { tls, agent: this.#createAgent(tls) };
    }
    return this.#current.agent;
  }

  close(): void {
    this.#current?.agent.destroy();
  }

  #createAgent({ ca, cert, key, ...verification }: Credentials['tls']): http.Agent {
    if (this.#server.protocol === 'http:') return new http.Agent(keepAlive);
    // Given as PEM, the certificates would be parsed per socket and joined into the pool's key per request.
    return new https.Agent({
      ...keepAlive,
      ...verification,
      secureContext: createSecureContext({ ca, cert, key }),
    });
  }
}
