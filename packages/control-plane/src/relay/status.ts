import { STATUS_CODES } from 'node:http';
import type { FaultOptions } from './faults.js';

export interface FailOptions extends FaultOptions {
  code: number;
  /** Default: the reason that the API server usually gives with `code`. */
  reason?: string;
  message?: string;
  /** In seconds, as in the `Retry-After` header. */
  retryAfter?: number;
}

/** Where Kubernetes does not use the HTTP phrase. */
const reasons: Record<number, string> = {
  410: 'Expired',
  413: 'RequestEntityTooLarge',
  422: 'Invalid',
  500: 'InternalError',
  504: 'Timeout',
};

export function failureStatus({ code, reason, message, retryAfter }: FailOptions): object {
  return {
    apiVersion: 'v1',
    kind: 'Status',
    metadata: {},
    status: 'Failure',
    code,
    reason: reason ?? reasons[code] ?? STATUS_CODES[code]?.replaceAll(' ', ''),
    message: message ?? `the relay failed this request with ${code}`,
    details: retryAfter === undefined ? undefined : { retryAfterSeconds: retryAfter },
  };
}
