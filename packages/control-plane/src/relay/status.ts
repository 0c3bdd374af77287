import { STATUS_CODES } from 'node:http';
import type { FailOptions } from './faults.js';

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
