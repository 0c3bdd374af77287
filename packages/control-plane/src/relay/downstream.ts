import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable, Writable } from 'node:stream';

/** A client's request, over either version of HTTP. */
export interface Incoming extends Readable {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  rawHeaders: string[];
}

/** The response to a client, over either version of HTTP. */
export interface Downstream extends Writable {
  readonly headersSent: boolean;
  /** Only over HTTP/2, where the response itself does not show that it is closed. */
  readonly stream?: Writable;
  writeHead(code: number, headers: OutgoingHttpHeaders): this;
  flushHeaders?(): void;
}

/** Destroys the request's socket, or over HTTP/2 resets its stream. Without an error, that would be a clean end. */
export function reset(response: Downstream): void {
  response.destroy(new Error('The relay reset this request.'));
}

export function isClosed(response: Downstream): boolean {
  return (response.stream ?? response).destroyed;
}
