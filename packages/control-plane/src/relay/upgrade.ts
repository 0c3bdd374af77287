import { STATUS_CODES } from 'node:http';
import { pipeline, type Duplex } from 'node:stream';
import type { Incoming } from './downstream.js';
import type { RelayState } from './exchange.js';
import { describeRequest } from './relayed-request.js';
import { failureStatus } from './status.js';

/** Passes an exec, attach or port-forward on as bytes. It is recorded, and `fail` and `reset` can refuse it. */
export function relayUpgrade(
  { upstream, faults, requests }: RelayState,
  incoming: Incoming,
  socket: Duplex,
  head: Buffer,
): void {
  const request = describeRequest(incoming, '');
  requests.push(request);
  socket.on('error', () => undefined);
  const fault = faults.covering(request, 'fail', 'reset')[0]?.claim();
  if (fault) {
    fault.hits++;
    if (fault.effect.type !== 'fail') return void socket.destroy();
    const { failure } = fault.effect;
    const statusLine = `HTTP/1.1 ${(request.status = failure.code)} ${STATUS_CODES[failure.code] ?? ''}`;
    return void socket.end(
      `${statusLine}\r\nConnection: close\r\n\r\n${JSON.stringify(failureStatus(failure))}`,
    );
  }
  const server = upstream.connect();
  const lines = incoming.rawHeaders.map((text, at) => text + (at % 2 === 0 ? ': ' : '\r\n'));
  server.write(`${incoming.method} ${incoming.url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
  server.write(head);
  pipeline(socket, server, socket, () => [socket, server].forEach((each) => each.destroy()));
}
