import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import net, { type Socket } from 'node:net';
import tls, { type ConnectionOptions } from 'node:tls';
import { abortable, withDeadline } from '@keelson/timing';
import { parseAddress } from '../connection/no-proxy.js';
import type { Proxy } from '../connection/proxy.js';
import { http } from './node-http.js';

const timeout = 30_000;

/** The proxy failed before any of the request was sent. */
export class TunnelError extends Error {
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

/** An HTTP proxy is sent plain requests whole, and tunnels only those under TLS. */
function isForwarding(proxy: Proxy, server: URL): boolean {
  return proxy.kind !== 'socks' && server.protocol === 'http:';
}

/** What goes before each request's path, and among its headers, for a proxy that is sent the request whole. */
export function findForwarding(
  proxy: Proxy | undefined,
  server: URL,
): { pathPrefix: string; headers: Record<string, string> } {
  const isForwarded = proxy && isForwarding(proxy, server);
  return isForwarded
    ? { pathPrefix: server.origin, headers: proxy.headers() }
    : { pathPrefix: '', headers: {} };
}

/**
 * Opens a socket whose bytes reach `server` through a proxy. The proxy agent packages would pass a proxy's
 * refusal off as the server's answer, and check the certificate of an IP address against another name.
 */
export async function openTunnel(
  proxy: Proxy,
  server: URL,
  trust: Pick<ConnectionOptions, 'secureContext' | 'rejectUnauthorized'>,
  closed: AbortSignal,
): Promise<Socket> {
  const { host, port, label } = proxy;
  const isTls = proxy.kind === 'https';
  const socket = isTls
    ? tls.connect({ ...trust, host, port, servername: net.isIP(host) ? undefined : host })
    : net.connect({ host, port });
  // The step under way reports a failure, and this covers the gaps between steps.
  socket.setNoDelay().on('error', () => undefined);
  const explain = (): Error =>
    new TunnelError(`the proxy ${label} did not answer within ${timeout} ms`, 'ETIMEDOUT');
  const handshake = async (): Promise<void> => {
    await once(socket, isTls ? 'secureConnect' : 'connect');
    if (proxy.kind === 'socks') await askSocks(socket, proxy, server);
    else if (!isForwarding(proxy, server)) await askConnect(socket, proxy, server);
  };
  try {
    await withDeadline(timeout, explain, (deadline) => abortable(abortable(handshake(), closed), deadline));
    return socket;
  } catch (error) {
    socket.destroy();
    if (error instanceof TunnelError) throw error;
    // No cause: the SOCKS library's error holds the password.
    const { code = 'EPROXY', message } = error as NodeJS.ErrnoException;
    throw new TunnelError(`the connection through the proxy ${label} failed (${message || code})`, code);
  }
}

async function askConnect(socket: Socket, proxy: Proxy, server: URL): Promise<void> {
  const path = `${server.hostname}:${parseAddress(server).port}`;
  const headers = { host: path, connection: 'keep-alive', ...proxy.headers() };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket });
  const [{ statusCode = 0 }] = (await once(request.end(), 'connect')) as [IncomingMessage];
  if (statusCode !== 200)
    throw new TunnelError(`the proxy ${proxy.label} answered ${statusCode} to a tunnel to ${path}`, 'EPROXY');
}

async function askSocks(socket: Socket, proxy: Proxy, server: URL): Promise<void> {
  const { SocksClient } = await import('socks');
  const login = proxy.login();
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy: {
      type: 5,
      host: proxy.host,
      port: proxy.port,
      userId: login?.username,
      password: login?.password,
    },
    destination: parseAddress(server),
  });
}
