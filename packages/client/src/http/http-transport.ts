import { setMaxListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { createGunzip } from 'node:zlib';
import { abortable, longestTimer, sleep, toError, withDeadline, type Clock } from '@keelson/timing';
import type { Credentials, RestConfig } from '../connection/rest-config.js';
import { ApiError, ConnectionError, isUnauthorized } from '../errors.js';
import { isTracing } from '../tracing.js';
import { connectionFailure, readStatus, statusError, unreadable } from './failures.js';
import { buildHeaders } from './headers.js';
import { ItemBuffer, parseJson } from './limits.js';
import { redactorFor } from './redact.js';
import { retryDelay } from './retry.js';
import { sendGuarded } from './send-guarded.js';
import { SocketPool } from './socket-pool.js';
import { traceExchange } from './trace-exchange.js';
import { formatQuery, type BodySink, type HttpRequest, type Transport } from './transport.js';
import type { WarningLog } from './warning-log.js';

export interface TransportOptions {
  requestTimeout: number;
  clock: Clock;
  warnings: WarningLog;
  /** `code` is `<error>` when no response came. */
  onResponse?: ((response: { method: string; code: string; host: string }) => void) | undefined;
}

/** The transport over HTTP/1.1, with keep-alive sockets. */
export class HttpTransport implements Transport {
  readonly #config: RestConfig;
  readonly #options: TransportOptions;
  readonly #pool: SocketPool;
  readonly #address: Pick<http.RequestOptions, 'protocol' | 'hostname' | 'port'>;
  readonly #basePath: string;
  /** For each request under way, the function that ends it. */
  readonly #underWay = new Set<(error: Error) => void>();
  readonly #closing = new AbortController();
  /** The last promise of credentials that has resolved. Awaiting it again needs no timeout. */
  #arrived: Promise<Credentials> | undefined;

  constructor(config: RestConfig, options: TransportOptions) {
    const { protocol, hostname, port } = urlToHttpOptions(config.server);
    this.#config = config;
    this.#options = options;
    this.#pool = new SocketPool(config.server, config.proxy);
    this.#address = { protocol, hostname, port };
    setMaxListeners(0, this.closed);
    this.#basePath = this.#pool.pathPrefix + config.server.pathname.replace(/\/+$/, '');
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  async json(request: HttpRequest): Promise<unknown> {
    const body = new ItemBuffer();
    const response = { mayBeEmpty: false };
    const open = (code: number): void => {
      body.take();
      if (code === 201) request.onCreated?.();
      // An empty 200 is a proxy's fault, and must not pass for an absent object or a stored write.
      response.mayBeEmpty = request.method !== 'GET' && (code === 202 || code === 204);
    };
    await this.#send(request, { open, write: (chunk) => body.write(chunk) }, true);
    try {
      return body.isEmpty && response.mayBeEmpty ? undefined : parseJson(body.take());
    } catch (error) {
      throw unreadable(request, error);
    }
  }

  stream(request: HttpRequest, sink: BodySink): Promise<void> {
    return this.#send(request, sink, false);
  }

  close(): void {
    this.#closing.abort(closedError());
    for (const fail of this.#underWay) fail(closedError());
    this.#pool.close();
  }

  async #send(request: HttpRequest, sink: BodySink, canReopen: boolean): Promise<void> {
    const attempt = { opened: false };
    let renewed = false;
    for (let retries = 0; ; retries++) {
      const offered = this.#config.credentials();
      const credentials = await (offered === this.#arrived ? offered : this.#signIn(request, offered));
      this.#arrived = offered;
      try {
        const exchange = (): Promise<number> => this.#exchange(request, credentials, sink, attempt);
        await (isTracing() ? traceExchange(request, this.#config.server, retries, exchange) : exchange());
        return;
      } catch (error) {
        if (isUnauthorized(error) && !renewed) {
          renewed = true;
          if (await this.#signIn(request, this.#config.renew(credentials))) continue;
        }
        // A stream that has delivered something cannot start again from its beginning.
        const delay = attempt.opened && !canReopen ? undefined : retryDelay(request, error, retries);
        if (delay === undefined || delay > this.#options.requestTimeout) throw error;
        await sleep(delay, [this.closed, request.signal], this.#options.clock);
      }
    }
  }

  /** Waits for a plugin or an issuer, whose work goes on for the other requests if this one gives up. */
  #signIn<T>({ action, signal }: HttpRequest, work: Promise<T>): Promise<T> {
    const { requestTimeout } = this.#options;
    const message = `Cannot ${action}: no credentials came within ${requestTimeout} ms. Check the user's exec plugin or OIDC issuer.`;
    const explain = (): Error => new ConnectionError(message, 'ETIMEDOUT');
    const wanted = abortable(abortable(work, this.closed), signal);
    return withDeadline(requestTimeout, explain, (deadline) => abortable(wanted, deadline));
  }

  /** One attempt at a request. Resolves to the status code. */
  #exchange(
    request: HttpRequest,
    credentials: Credentials,
    sink: BodySink,
    attempt: { opened: boolean },
  ): Promise<number> {
    const { method, signal, idleTimeout } = request;
    const { server } = this.#config;
    return new Promise((resolve, reject) => {
      this.closed.throwIfAborted();
      signal?.throwIfAborted();
      request.guard?.();

      // With a string for a body, Node would encode the headers a second time.
      const body = request.body === undefined ? undefined : Buffer.from(request.body);
      const headers = buildHeaders(request, body, {
        config: this.#config,
        credentials,
        proxyHeaders: this.#pool.headers,
      });
      const outgoing = this.#open(request, headers, credentials);
      let code = 0;
      // Only the first call counts: a request that fails may go on to emit more errors.
      const finish = (error?: Error): void => {
        if (!this.#underWay.delete(finish)) return;
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        if (code === 0 && error instanceof ConnectionError) {
          this.#options.onResponse?.({ method, code: '<error>', host: server.host });
        }
        // After a whole error response the socket is fit for another request.
        if (error && !(error instanceof ApiError)) outgoing.destroy();
        if (error) reject(error);
        else resolve(code);
      };
      const abort = (): void => finish(toError(signal?.reason));
      const broken = (cause: Error): void => finish(connectionFailure(request, server, cause));
      const limit = (milliseconds: number): NodeJS.Timeout =>
        setTimeout(() => broken(timedOut(milliseconds)), Math.min(milliseconds, longestTimer));
      let timer = limit(Math.min(this.#options.requestTimeout, idleTimeout ?? Infinity));

      this.#underWay.add(finish);
      signal?.addEventListener('abort', abort);
      outgoing.on('error', broken);
      outgoing.on('response', (response) => {
        code = response.statusCode ?? 0;
        const failure = code >= 300 ? new ItemBuffer() : undefined;
        this.#options.onResponse?.({ method, code: String(code), host: server.host });
        if (response.headers.warning)
          this.#options.warnings.warnOfHeader(response.headers.warning, redactorFor(headers, request.redact));
        if (idleTimeout !== undefined && !failure) {
          clearTimeout(timer);
          timer = limit(idleTimeout);
        }
        const content = decoded(response);
        content.on('error', broken);
        content.on('data', (chunk: Buffer) => {
          if (!this.#underWay.has(finish)) return;
          if (idleTimeout !== undefined) timer.refresh();
          try {
            (failure ?? sink).write(chunk);
          } catch (error) {
            finish(unreadable(request, error));
            outgoing.destroy();
          }
        });
        content.on('end', () => {
          const status =
            failure && readStatus(response, failure.take(), redactorFor(headers, request.redact));
          finish(status && statusError(request.action, status));
        });
        if (failure) return;
        attempt.opened = true;
        sink.open?.(code);
      });
      sendGuarded(outgoing, body, request, finish);
    });
  }

  #open(request: HttpRequest, headers: Credentials['headers'], credentials: Credentials): http.ClientRequest {
    const { protocol, hostname, port } = this.#address;
    return (protocol === 'http:' ? http : https).request({
      protocol,
      hostname,
      port,
      method: request.method,
      path: this.#basePath + request.path + formatQuery(request.query),
      agent: this.#pool.agentFor(credentials.tls),
      headers,
    });
  }
}

function decoded(response: http.IncomingMessage): Readable {
  if (response.headers['content-encoding'] !== 'gzip') return response;
  // A failure of either stream is emitted by the one that is returned.
  return pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined);
}

function closedError(): Error {
  return new Error('The client is closed. Call connect() for a new one.');
}

function timedOut(milliseconds: number): Error {
  return Object.assign(new Error(`timed out after ${milliseconds} ms`), { code: 'ETIMEDOUT' });
}
