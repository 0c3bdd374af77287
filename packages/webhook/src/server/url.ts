import type { AddressInfo, Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';

/** Where this machine reaches a server that is listening. */
export function urlOf(server: Server): string {
  const { address, port } = server.address() as AddressInfo;
  const host = ['::', '0.0.0.0'].includes(address) ? '127.0.0.1' : address;
  return `${server instanceof TlsServer ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${port}`;
}
