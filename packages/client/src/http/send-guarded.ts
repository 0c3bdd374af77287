import type { ClientRequest } from 'node:http';
import { TLSSocket } from 'node:tls';
import { toError } from '@keelson/timing';
import type { HttpRequest } from './transport.js';

/** Sends once there is a connection. That may take time, in which a Lease may run out, so the guard has the last word. */
export function sendGuarded(
  outgoing: ClientRequest,
  body: Buffer | undefined,
  { guard, onSent }: HttpRequest,
  fail: (error: Error) => void,
): void {
  if (!guard && !onSent) {
    outgoing.end(body);
    return;
  }
  const send = (): void => {
    try {
      guard?.();
      onSent?.();
      outgoing.end(body);
    } catch (error) {
      fail(toError(error));
    }
  };
  outgoing.once('socket', (socket) => {
    // A TLS socket has sent its Finished message once the handshake is over.
    if (socket instanceof TLSSocket && !socket.getFinished()) socket.once('secureConnect', send);
    else if (socket.connecting) socket.once('connect', send);
    else send();
  });
}
