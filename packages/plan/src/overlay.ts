import {
  informerFlow,
  type GetRequest,
  type ListRequest,
  type Server,
  type Streams,
  type Target,
} from '@keelson/client';
import { ApiError, describeTarget } from '@keelson/client';
import {
  clone,
  formatKey,
  getField,
  isOwnedByUid,
  matchesIndex,
  matchesLabels,
  type StoredObject,
} from '@keelson/resource';
import { shareParts } from './share-parts.js';

/** Above any real version, so that a cache takes what is planned for the latest news. */
const firstVersion = 9e15;

/** An object that the plan has written. It shares parts with others, so it is not to be changed. */
export interface Planned {
  /** As the cluster has it. */
  stored: StoredObject | undefined;
  /** As it would be. */
  planned: StoredObject | undefined;
}

export function statusError(code: number, reason: string, target: Target, problem: string): ApiError {
  return new ApiError(`${describeTarget(target)} ${problem}.`, { code, reason, message: problem });
}

/** The results of a plan's dry runs, laid over what the server answers to reads. */
export class Overlay {
  readonly #server: Server;
  readonly #onRead: (object: StoredObject) => void;
  /** By resource, and then by key. */
  readonly #objects = new Map<string, Map<string, Planned>>();
  /** By resource, the one that was written last. */
  readonly #latest = new Map<string, Planned>();
  #version = firstVersion;

  /** `onRead` sees each object that comes from the server, and may change it. */
  constructor(server: Server, onRead: (object: StoredObject) => void) {
    this.#server = server;
    this.#onRead = onRead;
  }

  find({ resource, namespace, name = '' }: Target): Planned | undefined {
    return this.#objects.get(`${resource.plural}.${resource.group}`)?.get(formatKey({ namespace, name }));
  }

  /** `id` is a plural and its group, such as `roles.rbac.authorization.k8s.io` or `pods.`. */
  listWritten(id: string): Planned[] {
    return [...(this.#objects.get(id)?.values() ?? [])];
  }

  /** Takes both objects for its own, and gives `planned` a new version. */
  set(
    { resource, namespace, name = '' }: Target,
    stored: StoredObject | undefined,
    planned: StoredObject | undefined,
  ): void {
    const id = `${resource.plural}.${resource.group}`;
    const byKey = this.#objects.get(id) ?? new Map<string, Planned>();
    const written = { stored, planned };
    this.#objects.set(id, byKey.set(formatKey({ namespace, name }), written));
    this.#version++;
    if (planned) planned.metadata.resourceVersion = String(this.#version);
    // A write changes little, and one operator's objects are much alike, above all in their `managedFields`.
    shareParts(written, this.#latest.get(id));
    shareParts(planned, stored);
    this.#latest.set(id, written);
  }

  /** Whether this namespace exists only in the plan. */
  plansNamespace(name = ''): boolean {
    const found = this.#objects.get('namespaces.')?.get(name);
    return found !== undefined && !found.stored;
  }

  async getStored(request: GetRequest): Promise<StoredObject | undefined> {
    const object = await this.#server.get(request);
    if (object && !request.metadataOnly) this.#onRead(object);
    return object;
  }

  readonly get = async (request: GetRequest): Promise<StoredObject | undefined> => {
    const found = this.find(request);
    const isWhole = request.subResource === undefined || request.subResource === 'status';
    if (found?.planned?.apiVersion === request.resource.apiVersion && isWhole) return clone(found.planned);
    if (!found || found.planned) return this.getStored(request);
    if (request.optional) return undefined;
    throw statusError(404, 'NotFound', request, 'is not found, as the plan deletes it');
  };

  readonly list = async (request: ListRequest): Promise<StoredObject[]> => {
    const objects: StoredObject[] = [];
    await this.listEach(request, {}, (object) => objects.push(object));
    return objects.sort((a, b) => (formatKey(a.metadata) < formatKey(b.metadata) ? -1 : 1));
  };

  /** What the plan has written comes at the end of the last page. */
  readonly listEach: Streams['listEach'] = async (request, options, onObject) => {
    const { resource, metadataOnly, flow } = request;
    const isOverlaid = ({ planned }: Planned): boolean =>
      !planned || planned.apiVersion === resource.apiVersion;
    const page = await this.#server.listEach(request, options, (object) => {
      const found = this.find({ resource, ...object.metadata });
      if (found && isOverlaid(found)) return;
      if (!metadataOnly) this.#onRead(object);
      onObject(object);
    });
    const written = this.#objects.get(`${resource.plural}.${resource.group}`);
    if (!written || page.continue) return page;
    for (const found of written.values())
      if (found.planned && isOverlaid(found) && matches(request, found.planned))
        onObject(clone(found.planned));
    // An informer's own list keeps its real version, so that later reads from the server still count as news.
    return flow === informerFlow ? page : { ...page, resourceVersion: String(this.#version) };
  };
}

function matches(
  { namespace, labels = [], fields = [], owner, index }: ListRequest,
  object: StoredObject,
): boolean {
  const read = (path: string): string => {
    const value = path.split('.').reduce<unknown>(getField, object) ?? '';
    return typeof value === 'string' ? value : JSON.stringify(value);
  };
  return (
    (namespace === undefined || object.metadata.namespace === namespace) &&
    matchesLabels(labels, object.metadata.labels) &&
    fields.every(({ field, operator, value }) => (read(field) === value) === (operator === '=')) &&
    (!owner || isOwnedByUid(object, owner.metadata.uid)) &&
    (!index || matchesIndex(index, clone(object)))
  );
}
