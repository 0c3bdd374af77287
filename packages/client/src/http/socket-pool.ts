import { setMaxListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect, createSecureContext, type ConnectionOptions } from 'node:tls';
import type { Proxy } from '../connection/proxy.js';
import type { Credentials } from '../connection/rest-config.js';
import { isForwarding, openTunnel } from './tunnel.js';

// Idle sockets go before the API server's 90 s or a load balancer's 60 s would close them under a request.
const keepAlive = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 30_000, maxFreeSockets: 64 };

/** One keep-alive agent, replaced when the certificates change. */
export class SocketPool {
  /** What goes before each request's path, and among its headers, for a proxy that forwards it. */
  readonly pathPrefix: string;
  readonly headers: Record<string, string>;
  readonly #server: URL;
  readonly #proxy: Proxy | undefined;
  readonly #closing = new AbortController();
  #current: { tls: Credentials['tls']; agent: http.Agent } | undefined;

  constructor(server: URL, proxy: Proxy | undefined) {
    this.#server = server;
    this.#proxy = proxy;
    const forwards = proxy && isForwarding(proxy, server);
    this.pathPrefix = forwards ? server.origin : '';
    this.headers = forwards ? proxy.headers() : {};
    setMaxListeners(0, this.#closing.signal);
  }

  agentFor(tls: Credentials['tls']): http.Agent {
    if (this.#current?.tls !== tls) {
      // Requests under way finish on the old agent, whose idle sockets then time out.
      this.#current = { tls, agent: this.#createAgent(tls) };
    }
    return this.#current.agent;
  }

  close(): void {
    this.#closing.abort();
    this.#current?.agent.destroy();
  }

  #createAgent({ ca, cert, key, servername, rejectUnauthorized = true }: Credentials['tls']): http.Agent {
    const [server, proxy] = [this.#server, this.#proxy];
    const isPlain = server.protocol === 'http:';
    // Given as PEM, the certificates would be parsed per socket and joined into the pool's key per request.
    // Go trusts any certificate in `ca`. Without the flag, OpenSSL trusts only a chain that ends in a root.
    const secureContext = createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined });
    const trust = { rejectUnauthorized, secureContext };
    const agent = isPlain
      ? new http.Agent(keepAlive)
      : new https.Agent({ ...keepAlive, ...trust, ...expecting(servername) });
    if (!proxy) return agent;
    const createConnection = (
      options: ConnectionOptions,
      done: (error: unknown, socket?: Socket) => void,
    ): void => {
      openTunnel(proxy, server, trust, this.#closing.signal)
        .then((socket) => (isPlain ? socket : connect({ ...options, socket })))
        .then((socket) => done(null, socket), done);
    };
    return Object.assign(agent, { createConnection });
  }
}

/** TLS cannot announce an IP address as a name, so one is only checked against the certificate. */
function expecting(name: string | undefined): ConnectionOptions {
  if (!name || !isIP(name)) return { servername: name };
  return {
    servername: '',
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}
