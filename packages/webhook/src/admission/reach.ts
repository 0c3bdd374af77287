import { groupOf } from '@keelson/resource';
import type { Operation } from './types.js';
import type { Mutator, Validator } from './webhooks.js';

const soleOperations = new Map<string, Operation>([
  ['status', 'UPDATE'],
  ['scale', 'UPDATE'],
  ['ephemeralcontainers', 'UPDATE'],
  ['resize', 'UPDATE'],
  ['eviction', 'CREATE'],
  ['binding', 'CREATE'],
  ['token', 'CREATE'],
]);
const streams = ['exec', 'attach', 'portforward', 'proxy', 'log'];
const withOwnBody = ['scale', 'eviction', 'binding', 'token'];

/** The API server takes a configuration that never matches, and the webhook then guards nothing in silence. */
export function whyNeverCalled(
  { kind, subResource = '', objectSelector }: Validator | Mutator,
  operations: readonly Operation[],
): string | undefined {
  if (groupOf(kind) === 'admissionregistration.k8s.io')
    return `the API server asks no webhook about a ${kind.kind}. Guard it with RBAC.`;
  if (streams.includes(subResource))
    return `a request for ${subResource} is no create, update or delete. Guard it with RBAC.`;
  const sole = soleOperations.get(subResource);
  if (sole && !operations.includes(sole))
    return `every write to ${subResource} has the operation ${sole}. Handle that one.`;
  if (objectSelector !== undefined && withOwnBody.includes(subResource))
    return `its objectSelector is held against the ${subResource} body, which lacks the labels of the ${kind.kind}. Read them with context.client.`;
  return undefined;
}
