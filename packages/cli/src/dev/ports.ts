import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';

export const loopback = '127.0.0.1';

/**
 * The same port at each start in one folder, so that an open page carries on, and any other if that one is taken.
 * The range is below the ports that systems give to outgoing connections.
 */
export function stablePort(folder: string): Promise<number> {
  const wanted = 20_000 + (createHash('sha256').update(folder).digest().readUInt32BE() % 10_000);
  return freePort(wanted).catch(() => freePort());
}

export async function freePort(wanted = 0): Promise<number> {
  const server = createServer().listen(wanted, loopback);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export function isListening(port: number): Promise<boolean> {
  const socket = connect(port, loopback);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
