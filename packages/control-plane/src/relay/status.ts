import { STATUS_CODES } from 'node:http';
import type { FaultOptions } from './faults.js';

/** The failure that the relay answers with. */
export interface FailOptions extends FaultOptions {
  /** The HTTP status code. */
  code: number;
  /** Default: the reason that the API server usually gives with `code`. */
  reason?: string | undefined;
  /** Default: one that names the relay and `code`. */
  message?: string | undefined;
  /** Sent in the Status and as the `Retry-After` header. Default: neither. */
  retryAfterSeconds?: number | undefined;
}

/** Where Kubernetes does not use the HTTP phrase. */
const reasons: Record<number, string> = {
  410: 'Expired',
  413: 'RequestEntityTooLarge',
  422: 'Invalid',
  500: 'InternalError',
  504: 'Timeout',
};

export function failureStatus({ code, reason, message, retryAfterSeconds }: FailOptions): object {
  return {
    apiVersion: 'v1',
    kind: 'Status',
    metadata: {},
    status: 'Failure',
    code,
    reason: reason ?? reasons[code] ?? STATUS_CODES[code]?.replaceAll(' ', ''),
    message: message ?? `the relay failed this request with ${code}`,
    details: retryAfterSeconds === undefined ? undefined : { retryAfterSeconds },
  };
}
