import type { IncomingMessage } from 'node:http';

const loopbackNames = ['localhost', '127.0.0.1', '::1'];

/**
 * Whether the request names this server. Any site can point a name of its own at 127.0.0.1, and its scripts
 * could then read the answers. The port is not compared, as a port-forward changes it.
 */
export function isOwnHost({ headers, socket }: IncomingMessage, boundHost: string | undefined): boolean {
  const [, bracketed, plain] = /^(?:\[([^\]]+)\]|([^:]+))(?::\d+)?$/.exec(headers.host ?? '') ?? [];
  const named = (bracketed ?? plain)?.toLowerCase();
  const own = [...loopbackNames, boundHost?.toLowerCase(), socket.localAddress?.replace(/^::ffff:/, '')];
  return named !== undefined && own.includes(named);
}
