import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { Server as TlsServer } from 'node:tls';

/** Opens the port, and resolves to the URL at which a client on the same host reaches the server. */
export async function listen(server: Server, host: string | undefined, port: number): Promise<string> {
  await once(server.listen(port, host), 'listening');
  const bound = server.address() as AddressInfo;
  const scheme = server instanceof TlsServer ? 'https' : 'http';
  const ip = ['::', '0.0.0.0'].includes(bound.address) ? '127.0.0.1' : bound.address;
  return `${scheme}://${ip.includes(':') ? `[${ip}]` : ip}:${bound.port}`;
}

/**
 * Returns a live set of the server's open sockets, to destroy at shutdown.
 * Node's `closeAllConnections()` misses sockets that are still in the TLS handshake.
 */
export function trackSockets(server: Server): ReadonlySet<Socket> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  return sockets;
}
