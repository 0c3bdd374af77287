import { setMaxListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { createGunzip } from 'node:zlib';
import { abortable, longestTimer, sleep, toError, type Signal } from '@keelson/timing';
import type { Credentials, RestConfig } from '../connection/rest-config.js';
import { ApiError, ConnectionError, isUnauthorized } from '../errors.js';
import { injectTrace, isTracing } from '../tracing.js';
import { connectionFailure, readStatus, statusError } from './failures.js';
import { ItemBuffer, parseJson } from './limits.js';
import { redactorFor, type Redact } from './redact.js';
import { formatQuery, type BodySink, type HttpRequest } from './request.js';
import { retryDelay } from './retry.js';
import { sendGuarded } from './send-guarded.js';
import { SocketPool } from './socket-pool.js';
import { traceExchange } from './trace-exchange.js';

export interface TransportOptions {
  userAgent: string;
  requestTimeout: number;
  /** `code` is `<error>` when no answer came. */
  onResponse?: ((response: { method: string; code: string; host: string }) => void) | undefined;
  onWarning(header: string, redact: Redact): void;
}

/** Sends requests to one cluster: credentials, timeouts and retries. */
export class Transport {
  readonly #cluster: RestConfig;
  readonly #options: TransportOptions;
  readonly #pool: SocketPool;
  readonly #address: Pick<http.RequestOptions, 'protocol' | 'hostname' | 'port'>;
  readonly #basePath: string;
  readonly #headers: Credentials['headers'];
  readonly #underWay = new Set<(error: Error) => void>();
  readonly #closing = new AbortController();
  /** Credentials that have arrived, and so need no watching. */
  #arrived: Promise<Credentials> | undefined;

  constructor(cluster: RestConfig, options: TransportOptions) {
    const { protocol, hostname, port } = urlToHttpOptions(cluster.server);
    this.#cluster = cluster;
    this.#options = options;
    this.#pool = new SocketPool(cluster.server, cluster.proxy);
    this.#address = { protocol, hostname, port };
    setMaxListeners(0, this.closed);
    this.#basePath = this.#pool.pathPrefix + cluster.server.pathname.replace(/\/+$/, '');
    this.#headers = {
      'user-agent': options.userAgent,
      ...(cluster.compress && { 'accept-encoding': 'gzip' }),
      ...this.#pool.headers,
    };
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  async json(request: HttpRequest): Promise<unknown> {
    const body = new ItemBuffer();
    const answer = { mayBeEmpty: false };
    const open = (code: number): void => {
      body.take();
      if (code === 201) request.onCreated?.();
      // An empty 200 is a proxy's fault, and must not pass for an absent object or a stored write.
      answer.mayBeEmpty = request.method !== 'GET' && (code === 202 || code === 204);
    };
    await this.#send(request, { open, write: (chunk) => body.write(chunk) }, true);
    try {
      return body.isEmpty && answer.mayBeEmpty ? undefined : parseJson(body.take());
    } catch (error) {
      throw unreadable(request, error);
    }
  }

  /** Resolves when the body has ended. A request is not sent again once `sink` has been opened. */
  stream(request: HttpRequest, sink: BodySink): Promise<void> {
    return this.#send(request, sink, false);
  }

  /** Waits between two attempts. A wait that outlived `close` would keep the process alive. */
  async pause(milliseconds: number, signal: Signal | undefined): Promise<void> {
    const over = new AbortController();
    try {
      await abortable(abortable(sleep(milliseconds, over.signal), this.closed), signal);
    } finally {
      over.abort();
    }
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
      const offered = this.#cluster.credentials();
      const credentials = await (offered === this.#arrived ? offered : this.#signIn(request, offered));
      this.#arrived = offered;
      try {
        const exchange = (): Promise<number> => this.#exchange(request, credentials, sink, attempt);
        await (isTracing() ? traceExchange(request, this.#cluster.server, retries, exchange) : exchange());
        return;
      } catch (error) {
        if (isUnauthorized(error) && !renewed) {
          renewed = true;
          if (await this.#signIn(request, this.#cluster.renew(credentials))) continue;
        }
        const delay = attempt.opened && !canReopen ? undefined : retryDelay(request, error, retries);
        if (delay === undefined || delay > this.#options.requestTimeout) throw error;
        await this.pause(delay, request.signal);
      }
    }
  }

  /** Waits for a plugin or an issuer, whose work goes on for the other requests if this one gives up. */
  async #signIn<T>({ action, signal }: HttpRequest, work: Promise<T>): Promise<T> {
    const { requestTimeout } = this.#options;
    const late = new AbortController();
    const message = `Cannot ${action}: no credentials came within ${requestTimeout} ms. Check the user's exec plugin or OIDC issuer.`;
    const giveUp = (): void => late.abort(new ConnectionError(message, 'ETIMEDOUT'));
    const timer = setTimeout(giveUp, Math.min(requestTimeout, longestTimer));
    try {
      return await abortable(abortable(abortable(work, late.signal), this.closed), signal);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves to the status code. */
  #exchange(
    request: HttpRequest,
    credentials: Credentials,
    sink: BodySink,
    attempt: { opened: boolean },
  ): Promise<number> {
    const { method, signal, idleTimeout } = request;
    const { server } = this.#cluster;
    return new Promise((resolve, reject) => {
      this.closed.throwIfAborted();
      signal?.throwIfAborted();
      request.guard?.();

      // With a string for a body, Node would encode the headers a second time.
      const body = request.body === undefined ? undefined : Buffer.from(request.body);
      const outgoing = this.#open(request, credentials, body);
      let code = 0;
      const finish = (error?: Error): void => {
        if (!this.#underWay.delete(finish)) return;
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        if (code === 0 && error instanceof ConnectionError) {
          this.#options.onResponse?.({ method, code: '<error>', host: server.host });
        }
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
          this.#options.onWarning(response.headers.warning, this.#redactor(request, credentials));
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
        content.on('end', () =>
          finish(
            failure &&
              statusError(
                request.action,
                readStatus(response, failure.take(), this.#redactor(request, credentials)),
              ),
          ),
        );
        if (failure) return;
        attempt.opened = true;
        sink.open?.(code);
      });
      sendGuarded(outgoing, body, request.guard, finish);
    });
  }

  #redactor(request: HttpRequest, credentials: Credentials): Redact {
    return redactorFor({ ...this.#headers, ...credentials.headers }, request.redact);
  }

  #open(request: HttpRequest, credentials: Credentials, body: Buffer | undefined): http.ClientRequest {
    const headers: http.OutgoingHttpHeaders = {
      accept: request.accept ?? 'application/json',
      ...this.#headers,
      ...credentials.headers,
    };
    if (body) {
      headers['content-type'] = request.contentType ?? 'application/json';
      headers['content-length'] = body.length;
    }
    if (isTracing()) injectTrace(headers);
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

export function unreadable(request: HttpRequest, thrown: unknown): Error {
  if (thrown instanceof ApiError) return thrown;
  return new ConnectionError(`Cannot ${request.action}: ${toError(thrown).message}.`, 'EBADMSG');
}
