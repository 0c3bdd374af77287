import type { ClientRequest, IncomingMessage } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { ObjectKey } from '@keelson/resource';
import { eitherSignal, toError, type Signal } from '@keelson/timing';
import { loadWebSocketHandler } from '#load-web-socket-handler';
import {
  addAdvice,
  http,
  isForbidden,
  ItemBuffer,
  readStatus,
  redactorFor,
  statusError,
  type Upgrade,
} from '@keelson/transport';
import { findAmbientGuard } from '../api/ambient-guard.js';
import type { RequestOptions } from '../api/options.js';
import { objectTarget, signalFor, type ClientSettings } from '../api/requests.js';
import { buildPath, describeTarget } from '../rest/target.js';
import { keepAlive } from './heartbeat.js';

const abnormalClosure = 1006;

/** The part of a WebSocket of the package `ws`, which client-node uses, that is needed here. */
export interface WebSocket extends NodeJS.EventEmitter {
  readonly protocol: string;
  send(data: Uint8Array, done?: (error?: Error) => void): void;
  readonly isPaused: boolean;
  ping(): void;
  pause(): void;
  resume(): void;
  close(): void;
  terminate(): void;
}

export interface ChannelRequest extends RequestOptions {
  subResource: 'exec' | 'attach' | 'portforward';
  /** As in "exec in". */
  verb: string;
  query: URLSearchParams;
  /** Gets each message. It may be called before `openChannels` resolves. */
  receive: (channel: number, data: Buffer, socket: WebSocket) => void;
}

export interface Channels {
  socket: WebSocket;
  /** Completes "Cannot …". */
  action: string;
  /** Resolves when the socket has closed. `abortReason` is set if this side aborted it, and `isCut` if the other did not say goodbye. */
  closed: Promise<{ abortReason: unknown; isCut: boolean }>;
}

/**
 * Opens the WebSocket of a pod's exec, attach or port-forward. client-node speaks the protocol, over a socket that
 * Keelson has dialled, so that certificates, proxies and the Lease work as for any other request.
 */
export async function openChannels(
  settings: ClientSettings,
  pod: ObjectKey,
  request: ChannelRequest,
): Promise<Channels> {
  const { subResource, verb, query } = request;
  const { connection, guard = findAmbientGuard() } = settings;
  const target = await objectTarget(settings, { apiVersion: 'v1', kind: 'Pod' }, pod, request);
  const action = `${verb} ${describeTarget(target)}`;
  if (settings.dryRun)
    throw new TypeError(`Cannot ${action}: that has no dry run. Use a client that is not a dry run.`);
  const given = signalFor(settings, request);
  const signal = given ? eitherSignal(given, connection.closed) : connection.closed;
  const WebSocketHandler = await loadWebSocketHandler();

  let channels: Channels | undefined;
  const handshake = ({ socket, path, headers, checkInterval }: Upgrade): Promise<number> =>
    new Promise((resolve, reject) => {
      const { server } = connection.config;
      const agent = Object.assign(new (server.protocol === 'http:' ? http.Agent : HttpsAgent)(), {
        createConnection: () => socket,
      });
      // `ws` calls this in place of sending the request. It is the one way to get at the body of a refusal.
      const finishRequest = (outgoing: ClientRequest, webSocket: WebSocket): void => {
        channels = { socket: webSocket, action, closed: untilClosed(webSocket, signal) };
        webSocket.once('open', () => keepAlive(webSocket, socket, checkInterval));
        webSocket.on('unexpected-response', (_, response: IncomingMessage) => {
          readRefusal(action, response, headers).then(reject, reject);
        });
        outgoing.path = path;
        outgoing.end();
      };
      const config = {
        getCurrentCluster: () => ({ server: server.origin }),
        applyToHTTPSOptions: (options: object) => Object.assign(options, { agent, headers, finishRequest }),
      };
      const receive = (channel: number, data: Buffer): boolean => {
        if (channels) request.receive(channel, data, channels.socket);
        return true;
      };
      new WebSocketHandler(config as never).connect('/', null, receive).then(
        () => resolve(101),
        (event: unknown) => reject(toError((event as { error?: unknown }).error ?? event)),
      );
    });

  const path = `${buildPath({ ...target, subResource })}?${query.toString()}`;
  try {
    await connection.upgrades.upgrade(
      { method: 'GET', path, accept: '*/*', action, signal, guard },
      handshake,
    );
  } catch (error) {
    channels?.socket.terminate();
    if (!isForbidden(error)) throw error;
    // A WebSocket begins as a GET. Newer servers ask for "create" as well.
    throw addAdvice(
      error,
      `Grant the verbs "get" and "create" on pods/${subResource}, as with allow(Pod, ['get', 'create'], { subResource: '${subResource}' }).`,
    );
  }
  return channels as Channels;
}

function untilClosed(socket: WebSocket, signal: Signal): Channels['closed'] {
  const abort = (): void => socket.terminate();
  signal.addEventListener('abort', abort);
  return new Promise((resolve) => {
    socket.once('close', (code) => {
      signal.removeEventListener('abort', abort);
      resolve({ abortReason: signal.aborted ? signal.reason : undefined, isCut: code === abnormalClosure });
    });
  });
}

async function readRefusal(
  action: string,
  response: IncomingMessage,
  sent: Upgrade['headers'],
): Promise<Error> {
  const body = new ItemBuffer();
  for await (const chunk of response) body.write(chunk as Buffer);
  const { statusCode = 502, headers } = response;
  return statusError(action, readStatus(statusCode, headers, body.take(), redactorFor(sent, undefined)));
}
