import type { ClientRequest } from 'node:http';
import { TLSSocket } from 'node:tls';
import { toError } from '@keelson/timing';

/** A new connection takes time, in which a lease may run out, so the guard has the last word. */
export function sendGuarded(
  outgoing: ClientRequest,
  body: Buffer | undefined,
  guard: (() => void) | undefined,
  fail: (error: Error) => void,
): void {
  if (!guard) {
    outgoing.end(body);
    return;
  }
  const send = (): void => {
    try {
      guard();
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
