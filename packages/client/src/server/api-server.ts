import {
  formatFields,
  formatLabels,
  isOwnedByUid,
  matchesIndex,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import type { RestConfig } from '../connection/rest-config.js';
import { isNotFound, type FailureStatus } from '../errors.js';
import { statusError } from '../http/failures.js';
import { parseJson } from '../http/limits.js';
import { LineSplitter } from '../http/line-splitter.js';
import { ListSplitter } from '../http/list-splitter.js';
import type { HttpRequest } from '../http/request.js';
import { Transport, unreadable, type TransportOptions } from '../http/transport.js';
import { WarningLog } from '../http/warning-log.js';
import type { Logger } from '../log.js';
import type { Backend, GetRequest, ListRequest, Selection, WriteRequest } from './backend.js';
import { Discovery, type ApiResource } from './discovery.js';
import { Endpoints, metadataOnlyList, metadataOnlyObject, type Call } from './endpoints.js';
import { buildRedactor } from './secrets.js';
import type { Target } from './target.js';

export interface ApiServerOptions extends Omit<TransportOptions, 'onWarning'> {
  log: Logger;
}

export interface ListMeta {
  resourceVersion: string;
  continue?: string;
}

export type RawEventType = 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';

const methods = {
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  apply: 'PATCH',
  delete: 'DELETE',
  deleteAllOf: 'DELETE',
} as const;

/** The API server as a backend, with the streams that no cache stands in for. */
export class ApiServer implements Backend {
  readonly cluster: RestConfig;
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly warnings: WarningLog;
  /** Cleared once the server has refused a streaming list. */
  streamsLists = true;
  readonly #endpoints: Endpoints;
  readonly #requestTimeout: number;

  constructor(cluster: RestConfig, options: ApiServerOptions) {
    this.cluster = cluster;
    this.warnings = new WarningLog(options.log);
    this.transport = new Transport(cluster, {
      ...options,
      onWarning: (header, redact) => this.warnings.warnOfHeader(header, redact),
    });
    this.discovery = new Discovery(this.transport);
    this.#endpoints = new Endpoints(this.transport, this.discovery);
    this.#requestTimeout = options.requestTimeout;
  }

  async get(request: GetRequest): Promise<StoredObject | undefined> {
    const { metadataOnly, signal } = request;
    try {
      const accept = metadataOnly ? metadataOnlyObject : undefined;
      const object = (await this.#json('get', request, { method: 'GET', accept, signal })) as StoredObject;
      return metadataOnly ? withKind(object, request.resource) : object;
    } catch (error) {
      if (request.optional && isNotFound(error)) return undefined;
      throw error;
    }
  }

  async list(request: ListRequest): Promise<StoredObject[]> {
    const items: StoredObject[] = [];
    await this.listEach(request, {}, (object) => items.push(object));
    return items;
  }

  /** Hands over each item as it arrives. */
  async listEach(
    request: ListRequest,
    { query, retry }: Pick<Call, 'query' | 'retry'>,
    onObject: (object: StoredObject) => void,
  ): Promise<ListMeta> {
    const { resource, ownerUid, index, signal } = request;
    const call: Call = {
      method: 'GET',
      query: { ...selectorQuery(request), ...query },
      accept: request.metadataOnly ? metadataOnlyList : undefined,
      idleTimeout: this.#requestTimeout,
      retry,
      signal,
    };
    return this.#endpoints.call('list', request, call, async (http) => {
      const splitter = new ListSplitter((item) => {
        const object = withKind(item as StoredObject, resource);
        if (ownerUid !== undefined && !isOwnedByUid(object, ownerUid)) return;
        if (!index || matchesIndex(index, object)) onObject(object);
      });
      await this.transport.stream(http, splitter);
      try {
        return (splitter.end() as { metadata: ListMeta }).metadata;
      } catch (error) {
        throw unreadable(http, error);
      }
    });
  }

  /** One watch request. Resolves when the server ends it, and rejects with an ERROR event's status. */
  watch(
    request: ListRequest,
    { query, idleTimeout }: Pick<Call, 'query' | 'idleTimeout'>,
    sink: { open(): void; event(type: RawEventType, object: StoredObject): void },
  ): Promise<void> {
    const call: Call = {
      method: 'GET',
      query: { watch: true, allowWatchBookmarks: true, ...selectorQuery(request), ...query },
      accept: request.metadataOnly ? metadataOnlyObject : undefined,
      idleTimeout,
      retry: false,
      signal: request.signal,
    };
    return this.#endpoints.call('watch', request, call, (http) => {
      const lines = new LineSplitter((line) => {
        const { type, object } = parseJson(line) as { type: RawEventType | 'ERROR'; object: unknown };
        if (type === 'ERROR') throw statusError(http.action, object as FailureStatus);
        sink.event(type, withKind(object as StoredObject, request.resource));
      });
      return this.transport.stream(http, { open: () => sink.open(), write: (chunk) => lines.write(chunk) });
    });
  }

  /** Streams a subresource that answers with text. */
  async readText(
    target: Target,
    call: Pick<Call, 'query' | 'signal'>,
    follow: boolean,
    write: (chunk: Buffer) => void,
  ): Promise<void> {
    const idleTimeout = follow ? Infinity : this.#requestTimeout;
    // Asked for text/plain, the server answers 406.
    const request: Call = { ...call, method: 'GET', accept: '*/*', idleTimeout };
    await this.#endpoints.call('get', target, request, (http) => this.transport.stream(http, { write }));
  }

  async write(request: WriteRequest, onCreated?: () => void): Promise<KubeObject> {
    const { verb, dryRun, fieldManager, fieldValidation, signal, guard } = request;
    const method = methods[verb];
    const isDelete = method === 'DELETE';
    // The server reads the options of a delete from its body alone.
    const json = JSON.stringify(isDelete && dryRun ? { ...request.body, dryRun: ['All'] } : request.body);
    const body = verb === 'apply' ? escapeForYaml(json) : json;
    const force = verb === 'apply' && request.force ? true : undefined;
    const query = isDelete
      ? selectorQuery(request)
      : { fieldManager, fieldValidation, force, dryRun: dryRun ? 'All' : undefined };
    const contentType = verb === 'apply' ? 'application/apply-patch+yaml' : request.contentType;
    return (await this.#json(verb, request, {
      method,
      query,
      body,
      contentType,
      signal,
      guard,
      redact: buildRedactor(request),
      onCreated,
    })) as KubeObject;
  }

  #json(verb: string, target: Target, call: Call): Promise<unknown> {
    return this.#endpoints.call(verb, target, call, (request) => this.transport.json(request));
  }
}

/** The server reads an apply as YAML, which takes these characters for line breaks or refuses them. */
function escapeForYaml(json: string): string {
  return json.replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function selectorQuery({ labels, fields }: Selection): HttpRequest['query'] {
  return { labelSelector: labels && formatLabels(labels), fieldSelector: fields && formatFields(fields) };
}

/** Items of built-in lists have no kind, and metadata-only ones have the wrong one. */
function withKind(object: StoredObject, { apiVersion, kind }: ApiResource): StoredObject {
  if ((object as Partial<StoredObject>).kind === undefined)
    return Object.assign({ apiVersion, kind }, object);
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}
