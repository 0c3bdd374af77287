import type { IncomingHttpHeaders } from 'node:http';

/** `apply` is a server-side apply, and `patch` any other patch. `other` is discovery, OpenAPI and the like. */
export type Verb =
  | 'get'
  | 'list'
  | 'watch'
  | 'create'
  | 'update'
  | 'patch'
  | 'apply'
  | 'delete'
  | 'deletecollection'
  | 'other';

export const writeVerbs: Verb[] = ['create', 'update', 'patch', 'apply', 'delete', 'deletecollection'];

/** What a request is about. Parts that it lacks, and the core group, are empty strings. */
interface Target {
  group: string;
  /** The plural. */
  resource: string;
  subResource: string;
  namespace: string;
  /** From the path; failing that, from a create's body or a `metadata.name` field selector. */
  name: string;
}

/** A request as the relay recorded it. */
export interface RelayedRequest extends Target {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  verb: Verb;
  headers: IncomingHttpHeaders;
  body: string;
  /** Set once the server or a fault has answered, even if the answer is then held or lost. */
  status?: number;
}

interface RequestHead {
  method?: string;
  url?: string;
  headers: IncomingHttpHeaders;
}

export function describeRequest(
  { method = 'GET', url = '/', headers }: RequestHead,
  body: string,
): RelayedRequest {
  // Not `new URL`, which would hide a `..` that the client really sent.
  const path = url.replace(/\?.*/s, '');
  const query = new URLSearchParams(url.slice(path.length));
  const request: RelayedRequest = { method, path, query, verb: 'other', ...targetOf(path), headers, body };
  if (request.resource) {
    request.verb = verbOf(request);
    request.name ||= request.verb === 'create' ? nameInBody(body) : nameInSelector(query);
  }
  return request;
}

function targetOf(path: string): Target {
  const [, group = '', rest = ''] = /^\/(?:api|apis\/([^/]+))\/[^/]+\/(.+)$/.exec(path) ?? [];
  const segments = rest.split('/').filter(Boolean).map(decode);
  const [first, , third] = segments;
  const namespaced = first === 'namespaces' && third !== undefined && !['status', 'finalize'].includes(third);
  const [, namespace = ''] = namespaced ? segments.splice(0, 2) : [];
  const [resource = '', name = '', subResource = ''] = segments;
  return { group, resource, subResource, namespace, name };
}

function verbOf({ method, name, query, headers }: RelayedRequest): Verb {
  switch (method) {
    case 'GET':
      if (name) return 'get';
      return /^(false|0)$/i.test(query.get('watch') ?? 'false') ? 'list' : 'watch';
    case 'POST':
      return 'create';
    case 'PUT':
      return 'update';
    case 'PATCH':
      return headers['content-type']?.startsWith('application/apply-patch') ? 'apply' : 'patch';
    case 'DELETE':
      return name ? 'delete' : 'deletecollection';
    default:
      return 'other';
  }
}

function nameInBody(body: string): string {
  try {
    const name = (JSON.parse(body) as { metadata?: { name?: unknown } }).metadata?.name;
    return typeof name === 'string' ? name : '';
  } catch {
    return '';
  }
}

function nameInSelector(query: URLSearchParams): string {
  return /(?:^|,)metadata\.name==?([^,]+)/.exec(query.get('fieldSelector') ?? '')?.[1] ?? '';
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
