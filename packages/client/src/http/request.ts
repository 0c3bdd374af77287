import type { Signal } from '@keelson/timing';

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  /** Entries that are `undefined` or empty are left out. */
  query?: Record<string, string | number | boolean | undefined>;
  body?: string;
  contentType?: string;
  accept?: string | undefined;
  /** Completes "Cannot …" in an error, as in `get Pod default/web`. */
  action: string;
  /** Names its span, as in `pods/status`. */
  route?: string;
  signal?: Signal | undefined;
  /** How long a streamed body may be silent. Without it, the request timeout covers the whole exchange. */
  idleTimeout?: number;
  /** False for a caller that has a retry loop of its own. */
  retry?: boolean;
  /** Runs at the last moment before each attempt is sent. What it throws stops the request. */
  guard?: (() => void) | undefined;
  /** Removes what the body holds in confidence from the server's refusals and warnings. */
  redact?: ((text: string) => string) | undefined;
  /** Called when the answer is 201. */
  onCreated?: (() => void) | undefined;
}

/** Receives the body of a successful answer. What it throws ends the request. */
export interface BodySink {
  open?(code: number): void;
  write(chunk: Buffer): void;
}

export function formatQuery(query: HttpRequest['query']): string {
  let text = '';
  for (const name in query) {
    const value = query[name];
    if (value !== undefined && value !== '')
      text += `${text ? '&' : '?'}${name}=${encodeURIComponent(value)}`;
  }
  return text;
}
