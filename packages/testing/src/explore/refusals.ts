// How an operator shows that it cannot carry out a spec.
import { ApiError } from '@keelson/client';
import { RetryError, TerminalError, type EventInput } from '@keelson/controller';
import { findDifferences } from '@keelson/fields';
import { getField, isJsonObject, type Condition, type StoredObject } from '@keelson/resource';
import type { Ending } from '../runs/operator-log.js';

const trouble =
  /degraded|fail|error|stalled|invalid|blocked|missing|notfound|refus|reject|denied|pending|waiting|paused|suspended/i;
const switchedOff = /disabled|off$|not(enabled|requested|configured|needed|required|wanted)/i;

const progress = /updat|upgrad|creat|progress|roll|reconcil|scal|deploy|provision|start|apply/i;
const denial = /not|un[a-z]|cannot|forbid/i;

/** Whether a phase or a reason only says that work is under way. Which word it is may depend on the past. */
export function isProgress(text: string): boolean {
  return progress.test(text) && !trouble.test(text) && !denial.test(text);
}

/** Whether the operator says that it will not, or not yet, carry out the spec. */
export function isDeliberate({ error, missing }: Ending, spec: unknown): boolean {
  if (error instanceof TerminalError || (error instanceof RetryError && error.after !== undefined))
    return true;
  return (
    error !== undefined &&
    !(error instanceof TypeError) &&
    missing.some((name) => listLeaves(spec).includes(name))
  );
}

/** Each condition, phase and Warning Event by which an operator says that something is not as the spec asks. */
export function listComplaints(owner: StoredObject, events: readonly EventInput[]): string[] {
  const status = getField(owner, 'status');
  const isComplaint = ({ type, status: value, reason }: Condition): boolean =>
    trouble.test(type) ? value === 'True' : value !== 'True' && !switchedOff.test(reason);
  const { conditions, ...fields } = isJsonObject(status) ? status : {};
  return [
    ...(Array.isArray(conditions) ? (conditions as Condition[]) : [])
      .filter(isComplaint)
      .map(({ type, status: value, reason }) => `${type}=${value} ${reason}`),
    ...Object.entries(fields).flatMap(([name, value]) => {
      const isPhase =
        /^(phase|state|status|reason)$/.test(name) && typeof value === 'string' && trouble.test(value);
      return isPhase || (/error/i.test(name) && value) ? `${name}: ${JSON.stringify(value)}` : [];
    }),
    ...events.flatMap(({ type, reason }) => (type === 'Warning' ? `Warning ${reason}` : [])),
  ];
}

/**
 * Whether the server refused a dependent for a value that stands as such in the spec, or lacks an object that the spec names.
 * The spec is then at fault, and Keelson tells its author in an Event. Any other refusal is of what the operator made of the spec.
 */
export function isCausedBySpec(error: Error, spec: object, sampleSpec: unknown): boolean {
  if (!(error instanceof ApiError))
    return error.cause instanceof Error && isCausedBySpec(error.cause, spec, sampleSpec);
  const values = listLeaves(spec);
  const { details, message = '' } = error.status;
  if (error.code === 404) return values.includes(details?.name);
  // The server says this of a quantity that it cannot parse, and does not name the value.
  if (/quantities must match|unable to parse quantity/.test(message)) return true;
  const isEmpty = (value: unknown): boolean =>
    [undefined, '""', '0', '[]', '{}'].includes(JSON.stringify(value));
  const hasEmptied = findDifferences(sampleSpec, spec).some(
    ({ after }) => isEmpty(after) || listLeaves(after).some((leaf) => leaf === '' || leaf === 0),
  );
  const isQuoted = (text: string): boolean =>
    values.some((value) => text.includes(`: ${JSON.stringify(value)}:`));
  return (
    error.code === 422 &&
    (details?.causes ?? []).some(
      ({ reason, message: text = '' }) =>
        reason !== 'FieldValueDuplicate' &&
        (isQuoted(`${text}:`) || (hasEmptied && /^Required value|^Invalid value: ("[^"]*"|0):/.test(text))),
    )
  );
}

/** The scalars in a value, and the keys, as a map of labels has its names there. */
export function listLeaves(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(listLeaves);
  return isJsonObject(value) ? Object.entries(value).flatMap(listLeaves) : [value];
}
