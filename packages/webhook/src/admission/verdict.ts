import { assertVerdict } from './assert-verdict.js';
import type { FieldError, Verdict } from './types.js';

/** The `response` of an AdmissionReview, without its uid. */
export interface AdmissionResponse {
  allowed: boolean;
  status?: {
    status: 'Failure';
    code: number;
    reason?: string | undefined;
    message: string;
    details?: object;
  };
  warnings?: readonly string[] | undefined;
  patch?: string;
  patchType?: 'JSONPatch';
}

/** What kubectl names when it prints field errors. */
export interface Subject {
  group: string;
  kind: string;
  name: string;
}

const labels: Record<NonNullable<FieldError['type']>, string> = {
  Invalid: 'Invalid value',
  Required: 'Required value',
  Forbidden: 'Forbidden',
  NotSupported: 'Unsupported value',
  Duplicate: 'Duplicate value',
  NotFound: 'Not found',
};
const reasons: Record<number, string> = {
  400: 'BadRequest',
  403: 'Forbidden',
  409: 'Conflict',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
};

export function refusal(code: number, message: string, details?: object): AdmissionResponse {
  return { allowed: false, status: { status: 'Failure', code, reason: reasons[code], message, details } };
}

export function toResponse(verdict: Verdict, subject: Subject): AdmissionResponse {
  assertVerdict(verdict);
  const { errors = [], deny, code = 403, warnings } = verdict ?? {};
  if (deny !== undefined) return { ...refusal(code, deny), warnings };
  if (errors.length === 0) return { allowed: true, warnings };

  const causes = errors.map(toCause);
  const lines = causes.map(({ field, message }) => `${field}: ${message}`);
  const { group, kind, name } = subject;
  const message = `${group ? `${kind}.${group}` : kind} ${JSON.stringify(name)} is invalid: ${lines.length > 1 ? `[${lines.join(', ')}]` : lines.join()}`;
  return { ...refusal(422, message, { ...subject, causes }), warnings };
}

function toCause({ field, message, value, type = 'Invalid' }: FieldError): {
  reason: string;
  message: string;
  field: string;
} {
  const parts = [labels[type], value === undefined ? '' : JSON.stringify(value), message];
  return { reason: `FieldValue${type}`, message: parts.filter(Boolean).join(': '), field };
}
