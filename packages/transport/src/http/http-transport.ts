import { setMaxListeners } from 'node:events';
import {
  abortable,
  Cancellation,
  eitherSignal,
  sleep,
  toError,
  withDeadline,
  type Clock,
} from '@keelson/timing';
import type { Credentials, RestConfig } from '../connection/rest-config.js';
import { ConnectionError, isUnauthorized } from '../errors.js';
import { isTracing } from '../tracing.js';
import { ConnectionPool } from './connection-pool.js';
import { assertHarmless, isStoringForbidden, runTrusted } from './dry-run-only.js';
import { Exchange, type ExchangeContext } from './exchange.js';
import { connectionFailure, unreadable } from './failures.js';
import { buildHeaders } from './headers.js';
import { InFlightLimit, type Release } from './in-flight-limit.js';
import { ItemBuffer, parseJson } from './limits.js';
import { runMiddleware, type RequestMiddleware } from './request-middleware.js';
import { retryDelay } from './retry.js';
import { timedOut } from './round-trip.js';
import { traceExchange } from './trace-exchange.js';
import { formatQuery, type BodySink, type HttpRequest, type Transport } from './transport.js';
import { findForwarding } from './tunnel.js';
import { sendUpgrade, type Upgrade } from './upgrade.js';
import type { WarningLog } from './warning-log.js';

export interface TransportOptions {
  requestTimeout: number;
  maxRequestsInFlight: number;
  userAgent: string;
  middleware: readonly RequestMiddleware[];
  clock: Clock;
  warnings: WarningLog;
  /** For a plan: refuses every request that could have an effect. */
  isDryRunOnly?: boolean | undefined;
  /** How often a connection's health is checked, in milliseconds. Default: 3 s. */
  checkInterval?: number | undefined;
  /** `code` is `<error>` when no response came. */
  onResponse?: ((response: { method: string; code: string; host: string }) => void) | undefined;
}

const longestDial = 30_000;
const defaultCheckInterval = 3000;

/** Gives each request a seat among those in flight and its credentials, and sends it again where that is safe. */
export class HttpTransport implements Transport {
  readonly #config: RestConfig;
  readonly #options: TransportOptions;
  readonly #limit: InFlightLimit;
  readonly #context: ExchangeContext;
  readonly #basePath: string;
  readonly #commonHeaders: Record<string, string>;
  readonly #closing = new AbortController();
  #pool: ConnectionPool | undefined;
  /** The last promise of credentials that has resolved. Awaiting it again needs no timeout. */
  #arrived: Promise<Credentials> | undefined;
  #lastResponseAt = 0;

  constructor(config: RestConfig, options: TransportOptions) {
    const { server } = config;
    const { requestTimeout, warnings } = options;
    const { pathPrefix, headers } = findForwarding(config.proxy, server);
    const onResponse = (method: string, code?: number): void => {
      if (code !== undefined) this.#lastResponseAt = performance.now();
      options.onResponse?.({ method, code: String(code ?? '<error>'), host: server.host });
    };
    this.#config = config;
    this.#options = options;
    this.#limit = new InFlightLimit(options.maxRequestsInFlight);
    this.#context = { server, requestTimeout, warnings, onResponse, underWay: new Set() };
    this.#basePath = pathPrefix + server.pathname.replace(/\/+$/, '');
    this.#commonHeaders = { 'user-agent': options.userAgent, ...headers };
    setMaxListeners(0, this.closed);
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

  /** Opens a socket of its own for `request`, over which `handshake` sends it. The handshake resolves to the status code. */
  async upgrade(request: HttpRequest, handshake: (upgrade: Upgrade) => Promise<number>): Promise<void> {
    const { server, proxy } = this.#config;
    const { requestTimeout, checkInterval = defaultCheckInterval } = this.#options;
    const send = async (
      attempted: HttpRequest,
      credentials: Credentials,
      added?: Credentials['headers'],
    ): Promise<number> => {
      const sources = { config: this.#config, credentials, commonHeaders: this.#commonHeaders };
      const { 'accept-encoding': _, ...own } = buildHeaders(request, undefined, sources);
      const dial = { server, proxy, tls: credentials.tls, timeout: requestTimeout };
      const message = { path: this.#basePath + request.path, headers: { ...added, ...own }, checkInterval };
      return sendUpgrade({ ...this.#context, closed: this.closed }, dial, attempted, message, handshake);
    };
    const signIn = (): Promise<Credentials> => this.#signIn(request, this.#getCredentials());
    const first = await signIn();
    await this.#attempt(request, (attempted, added) => send(attempted, first, added)).catch(
      async (error: unknown) => {
        if (!isUnauthorized(error) || !(await this.#signIn(request, this.#renew(first)))) throw error;
        const renewed = await signIn();
        await this.#attempt(request, (attempted, added) => send(attempted, renewed, added));
      },
    );
  }

  close(): void {
    this.#closing.abort(closedError());
    for (const exchange of this.#context.underWay) exchange.abort(closedError());
    this.#pool?.close();
  }

  async #send(request: HttpRequest, sink: BodySink, canReopen: boolean): Promise<void> {
    const attempt = { hasOpened: false, hasRenewed: false };
    for (let retries = 0; ; retries++) {
      const seat = this.#limit.acquire(request);
      const release = typeof seat === 'function' ? seat : await this.#waitForSeat(request, seat);
      const open = (code: number): void => {
        attempt.hasOpened = true;
        if (request.isLongRunning) release();
        sink.open?.(code);
      };
      let credentials: Credentials | undefined;
      try {
        const offered = this.#getCredentials();
        const current = await (offered === this.#arrived ? offered : this.#signIn(request, offered));
        credentials = current;
        this.#arrived = offered;
        const exchange = (): Promise<number> =>
          this.#attempt(request, (attempted, added) =>
            this.#exchange(attempted, current, added, { open, write: (chunk) => sink.write(chunk) }),
          );
        await (isTracing() ? traceExchange(request, this.#config.server, retries, exchange) : exchange());
        return;
      } catch (error) {
        release();
        if (!credentials) throw error;
        if (isUnauthorized(error) && !attempt.hasRenewed) {
          attempt.hasRenewed = true;
          if (await this.#signIn(request, this.#renew(credentials))) continue;
        }
        // A stream that has delivered something cannot start again from its beginning.
        const delay = attempt.hasOpened && !canReopen ? undefined : retryDelay(request, error, retries);
        if (delay === undefined || delay > this.#options.requestTimeout) throw error;
        await sleep(delay, [this.closed, request.signal], this.#options.clock);
      } finally {
        release();
      }
    }
  }

  /**
   * The wait for a seat does not count against the timeout for as long as the server answers others. When it
   * answers nobody, a long queue fails as a whole, and not at the pace of one timeout for each seat.
   */
  async #waitForSeat(request: HttpRequest, seat: Promise<Release>): Promise<Release> {
    const { requestTimeout } = this.#options;
    const queuedAt = performance.now();
    const release = await seat;
    if (performance.now() - Math.max(queuedAt, this.#lastResponseAt) < requestTimeout) return release;
    release();
    throw connectionFailure(request, this.#config.server, timedOut(requestTimeout), false);
  }

  #getCredentials(): Promise<Credentials> {
    return runTrusted(() => this.#config.credentials());
  }

  #renew(rejected: Credentials): Promise<boolean> {
    return runTrusted(() => this.#config.renew(rejected));
  }

  /** Waits for a plugin or an issuer, whose work goes on for the other requests if this one gives up. */
  #signIn<T>({ action, signal }: HttpRequest, work: Promise<T>): Promise<T> {
    const { requestTimeout } = this.#options;
    const message = `Cannot ${action}: no credentials came within ${requestTimeout} ms. Check the user's exec plugin or OIDC issuer.`;
    const explain = (): Error => new ConnectionError(message, 'ETIMEDOUT');
    const wanted = abortable(abortable(work, this.closed), signal);
    return withDeadline(requestTimeout, explain, (deadline) => abortable(wanted, deadline));
  }

  /** Passes one attempt through the user's middleware. `send` gets the headers that they add. */
  #attempt(
    request: HttpRequest,
    send: (request: HttpRequest, added?: Credentials['headers']) => Promise<number>,
  ): Promise<number> {
    const { middleware, isDryRunOnly = false } = this.#options;
    if (isDryRunOnly || isStoringForbidden()) assertHarmless(request);
    if (middleware.length === 0) return runTrusted(() => send(request));
    const outgoing = { method: request.method, path: request.path + formatQuery(request.query), headers: {} };
    const abandoned = new Cancellation();
    const signal = request.signal ? eitherSignal(request.signal, abandoned) : abandoned;
    const sending = runMiddleware(middleware, outgoing, () =>
      runTrusted(() => send({ ...request, signal }, Object.fromEntries(new Headers(outgoing.headers)))),
    );
    return abortable(abortable(sending, this.closed), request.signal).catch((error: unknown) => {
      // A middleware may give up while the request is under way, as with a timeout of its own.
      abandoned.abort(toError(error));
      throw error;
    });
  }

  /** One attempt at a request. Resolves to the status code. */
  #exchange(
    request: HttpRequest,
    credentials: Credentials,
    added: Credentials['headers'] | undefined,
    sink: BodySink,
  ): Promise<number> {
    this.closed.throwIfAborted();
    request.signal?.throwIfAborted();
    request.guard?.();
    // With a string for a body, Node would encode the headers a second time.
    const body = request.body === undefined ? undefined : Buffer.from(request.body);
    const sources = { config: this.#config, credentials, commonHeaders: this.#commonHeaders };
    const own = buildHeaders(request, body, sources);
    const headers = added ? { ...added, ...own } : own;
    const path = this.#basePath + request.path + formatQuery(request.query);
    const pool = this.#findPool(credentials.tls);
    const exchange = new Exchange(this.#context, request, { path, headers, body }, sink);
    pool.send(exchange);
    return exchange.result;
  }

  /** When the certificates change, requests under way finish on the old pool, whose connections then idle out. */
  #findPool(tls: Credentials['tls']): ConnectionPool {
    if (this.#pool?.tls === tls) return this.#pool;
    const { server, proxy } = this.#config;
    const { requestTimeout, checkInterval = defaultCheckInterval } = this.#options;
    const timeout = Math.min(requestTimeout, longestDial);
    // client-go's switch, for a proxy that offers HTTP/2 and mishandles it.
    const allowsHttp2 = !process.env.DISABLE_HTTP2;
    return (this.#pool = new ConnectionPool({ server, proxy, tls, timeout, allowsHttp2, checkInterval }));
  }
}

function closedError(): Error {
  return new Error('The client is closed. Call connect() for a new one.');
}
