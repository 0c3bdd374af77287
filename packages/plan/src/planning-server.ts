import { randomUUID } from 'node:crypto';
import { describeTarget, DryRunError, mergePatchType, type Server, type WriteRequest } from '@keelson/client';
import { listOwnedPaths } from '@keelson/fields';
import { clone, getField, isEqual, type KubeObject, type StoredObject } from '@keelson/resource';
import type { Pod } from '@keelson/resource/kinds';
import { readStored, takeAsGiven, writeFirst } from './first-write.js';
import { Overlay, statusError } from './overlay.js';
import { findPrerequisite } from './prerequisites.js';
import { checkMutation, createAgain, writeAgain } from './second-write.js';
import { withWrite } from './with-write.js';

/** A write whose dry run has passed. A create has no `before`, and a delete no `after`. */
export interface Admission {
  request: WriteRequest;
  before: StoredObject | undefined;
  after: StoredObject | undefined;
  /** Has the server validate a changed `after`, and fill in its defaults. */
  recheck: (mutated: StoredObject) => Promise<StoredObject>;
}

/** What a plan learns from the requests that pass. */
export interface PlanObserver {
  /** Sees each object that comes from the server or goes to it, and may change it. */
  onObject(object: StoredObject): void;
  onChange(request: WriteRequest, before: StoredObject | undefined, after: StoredObject | undefined): void;
  /** Has the last word on a write: it throws, or resolves to the object that is to be stored. */
  admit(admission: Admission): Promise<StoredObject | undefined>;
  /** Hears of a write that is taken as it is given, as the server cannot check it. */
  onUnchecked(reason: string): void;
}

/** The garbage collector removes these itself, within moments. */
const collectorsFinalizers = ['orphan', 'foregroundDeletion'];

/** Stands in for the API server in a plan. Each write becomes a dry run, and later requests see its result. */
export class PlanningServer implements Server {
  readonly get: Server['get'];
  readonly list: Server['list'];
  readonly listEach: Server['listEach'];
  readonly readText: Server['readText'];
  readonly watch: Server['watch'];
  readonly #server: Server;
  readonly #overlay: Overlay;
  readonly #observer: PlanObserver;
  /** The last write to each object. The next waits for it, as it has to see its result. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(server: Server, observer: PlanObserver) {
    this.#server = server;
    this.#observer = observer;
    this.#overlay = new Overlay(server, (object) => observer.onObject(object));
    ({ get: this.get, list: this.list, listEach: this.listEach } = this.#overlay);
    this.readText = (...args) => server.readText(...args);
    this.watch = (...args) => server.watch(...args);
  }

  readonly write = (request: WriteRequest): Promise<KubeObject> =>
    this.#takeTurn(request, () => this.#write(request));

  /** Gives an object a new version and changes nothing else, so it needs no dry run. */
  touch(request: WriteRequest): Promise<StoredObject> {
    return this.#takeTurn(request, async () => {
      const found = this.#overlay.find(request);
      const stored = found ? found.stored : await this.#read(request);
      if (stored === 'forbidden') throw statusError(403, 'Forbidden', request, 'may not be read');
      const before = found ? found.planned : stored;
      if (!before) throw statusError(404, 'NotFound', request, 'is not found');
      if (before.apiVersion !== request.resource.apiVersion)
        throw new DryRunError(`A plan cannot write one ${before.kind} in two versions.`);
      const after = { ...before, metadata: { ...before.metadata } };
      this.#observer.onObject(after);
      this.#overlay.set(request, stored, after);
      return clone(after);
    });
  }

  async #takeTurn<T>(request: WriteRequest, write: () => Promise<T>): Promise<T> {
    const { resource, namespace = '', name = randomUUID() } = request;
    const id = `${resource.plural}.${resource.group} ${namespace}/${name}`;
    const turn = Promise.allSettled([this.#turns.get(id)]).then(write);
    this.#turns.set(id, turn);
    try {
      return await turn;
    } finally {
      if (this.#turns.get(id) === turn) this.#turns.delete(id);
    }
  }

  async #write(request: WriteRequest): Promise<KubeObject> {
    const { verb, resource, subResource } = request;
    if (resource.kind === 'Event' && ['', 'events.k8s.io'].includes(resource.group))
      return request.body as KubeObject;
    if (verb === 'deleteAllOf') return this.#deleteAll(request);
    if (verb === 'delete' || subResource === 'eviction') return this.#delete(request);
    // A review or a token is an answer, and changes no object.
    if (verb === 'create' && (subResource === 'token' || !resource.verbs.includes('get')))
      return this.#dryRun(request);
    if (subResource === 'scale') return this.#scale(request);
    const takes = subResource === undefined ? resource : resource.subResources.get(subResource);
    if (takes && takes.kind !== resource.kind)
      throw new DryRunError(
        `A plan cannot tell what a write to ${resource.plural}/${subResource ?? ''} would do.`,
      );
    return this.#writeObject(request);
  }

  async #writeObject(request: WriteRequest): Promise<StoredObject> {
    const { verb, subResource } = request;
    const server = this.#findServer(request);
    const found = this.#overlay.find(request);
    if (!found) {
      const { stored, result } = this.#overlay.plansNamespace(request.namespace)
        ? { stored: undefined, result: await takeAsGiven(request) }
        : await writeFirst(server, this.#overlay, request);
      return this.#admit({ ...request, name: result.metadata.name }, stored, stored, result);
    }
    const { stored, planned } = found;
    if (planned && planned.apiVersion !== request.resource.apiVersion)
      throw new DryRunError(`A plan cannot write one ${planned.kind} in two versions.`);
    if (planned && verb === 'create')
      throw statusError(409, 'AlreadyExists', request, 'already exists in the plan');
    if (!planned && (subResource !== undefined || (verb !== 'create' && verb !== 'apply')))
      throw statusError(404, 'NotFound', request, 'is not found, as the plan deletes it');
    const result = await (planned
      ? writeAgain(server, request, stored, planned)
      : createAgain(server, request));
    return this.#admit(request, stored, planned, result);
  }

  /** The server for the dry runs of a write. It admits a new object that only lacks something which the plan has written. */
  #findServer({ namespace }: WriteRequest): Server {
    const write = async (request: WriteRequest): Promise<KubeObject> => {
      if (this.#overlay.plansNamespace(namespace)) return takeAsGiven(request);
      try {
        return await this.#server.write(request);
      } catch (error) {
        const prerequisite = findPrerequisite(error, request, this.#overlay);
        if (!prerequisite) throw error;
        const reason = `The server cannot check ${describeTarget(request)} until ${prerequisite}`;
        if (request.verb !== 'create' && (await this.#read(request))) throw new DryRunError(reason);
        this.#observer.onUnchecked(reason);
        return takeAsGiven(request);
      }
    };
    return withWrite(this, write);
  }

  async #admit(
    request: WriteRequest,
    stored: StoredObject | undefined,
    before: StoredObject | undefined,
    after: StoredObject,
  ): Promise<StoredObject> {
    // Before a webhook may quote a Secret's value.
    this.#observer.onObject(after);
    const recheck: Admission['recheck'] = (mutated) =>
      checkMutation(this.#findServer(request), request, { stored, before, after }, mutated);
    const admitted = await this.#observer.admit({ request, before, after, recheck });
    return this.#commit(request, stored, before, admitted ?? after);
  }

  /** For a write that no webhook can change. */
  async #validate(request: WriteRequest, before: StoredObject, after?: StoredObject): Promise<void> {
    await this.#observer.admit({ request, before, after, recheck: (same) => Promise.resolve(same) });
  }

  async #delete(request: WriteRequest): Promise<KubeObject> {
    const found = this.#overlay.find(request);
    if (found && !found.planned)
      throw statusError(404, 'NotFound', request, 'is not found, as the plan deletes it');
    const read = found ? found.stored : await this.#read(request);
    const {
      resource: { apiVersion, kind },
      namespace,
      name = '',
      uid = '',
      body,
    } = request;
    const stored =
      read === 'forbidden'
        ? ({ apiVersion, kind, metadata: { namespace, name, uid } } as StoredObject)
        : read;
    const before = found?.planned ?? stored;
    if (found) {
      const preconditions = getField(getField(body, 'deleteOptions') ?? body, 'preconditions') ?? {};
      if (
        !isEqual(
          { ...before?.metadata, ...(JSON.parse(JSON.stringify(preconditions)) as object) },
          before?.metadata,
        )
      )
        throw statusError(409, 'Conflict', request, 'has changed since it was read');
    }
    // The planned version means nothing to the server.
    const unlocked = found ? { ...request, body: { ...body, preconditions: undefined } } : request;
    if (!found || stored?.metadata.uid === before?.metadata.uid) await this.#dryRun(unlocked);
    if (before) await this.#validate(request, before);
    const after = before && this.#remove(request, stored, before);
    return (
      after ??
      ({
        apiVersion: 'v1',
        kind: 'Status',
        metadata: {},
        details: { uid: before?.metadata.uid },
      } as KubeObject)
    );
  }

  async #deleteAll(request: WriteRequest): Promise<KubeObject> {
    await this.#dryRun(request);
    const items = await this.list(request);
    for (const item of items) {
      const target = { ...request, name: item.metadata.name };
      await this.#validate(target, item);
      this.#remove(target, (this.#overlay.find(target) ?? { stored: item }).stored, item);
    }
    return { apiVersion: 'v1', kind: 'List', metadata: {}, ...{ items: clone(items) } };
  }

  /** Returns the object if a finalizer or the kubelet would hold it. */
  #remove(
    request: WriteRequest,
    stored: StoredObject | undefined,
    before: StoredObject,
  ): StoredObject | undefined {
    const { finalizers = [], deletionTimestamp = new Date().toISOString() } = before.metadata;
    const deletionGracePeriodSeconds = isRunningPod(before) ? 30 : 0;
    if (deletionGracePeriodSeconds > 0 || finalizers.some((each) => !collectorsFinalizers.includes(each))) {
      const metadata = { ...before.metadata, deletionTimestamp, deletionGracePeriodSeconds };
      return this.#commit(request, stored, before, { ...before, metadata });
    }
    if (request.dryRun) return undefined;
    this.#overlay.set(request, stored, undefined);
    this.#observer.onChange(request, before, undefined);
    return undefined;
  }

  /** A Scale stands for `spec.replicas` of its parent, which is where nearly every kind keeps it. */
  async #scale(request: WriteRequest): Promise<KubeObject> {
    const scale = await this.#dryRun(request);
    const parent = { ...request, subResource: undefined };
    const found = this.#overlay.find(parent);
    const read = found ? found.stored : await this.#read(parent);
    const { apiVersion, kind } = request.resource;
    // An operator that scales others' objects often may do no more than patch their Scale.
    const readScale = async (): Promise<StoredObject> => {
      const old = await this.#dryRun({ ...request, verb: 'patch', contentType: mergePatchType, body: {} });
      return { ...(old as StoredObject), apiVersion, kind };
    };
    const stored = read === 'forbidden' ? await readScale() : read;
    const before = found?.planned ?? stored;
    const spec = {
      ...(getField(before, 'spec') as object),
      replicas: getField(getField(scale, 'spec'), 'replicas') ?? 0,
    };
    if (before) await this.#validate(request, before, before);
    if (before) this.#commit(parent, stored, before, clone({ ...before, ...{ spec } }));
    return scale;
  }

  /** Returns what the server would answer. */
  #commit(
    request: WriteRequest,
    stored: StoredObject | undefined,
    before: StoredObject | undefined,
    after: StoredObject,
  ): StoredObject {
    this.#observer.onObject(after);
    if (request.dryRun) return after;
    if (before && hasSameEffect(before, after)) return clone(before);
    this.#overlay.set(request, stored, after);
    this.#observer.onChange(request, before, after);
    return clone(after);
  }

  #dryRun(request: WriteRequest): Promise<KubeObject> {
    return this.#server.write({ ...request, dryRun: true });
  }

  #read(request: WriteRequest): ReturnType<typeof readStored> {
    return readStored(this.#server, this.#overlay, request);
  }
}

/** Whether two writes have left the same content, and the same owners of its fields. */
function hasSameEffect(a: StoredObject, b: StoredObject): boolean {
  return isEqual(describeContent(a), describeContent(b)) && isEqual(listOwned(a), listOwned(b));
}

function describeContent({
  metadata: { resourceVersion, managedFields, ...metadata },
  ...rest
}: StoredObject): object {
  return { ...rest, metadata };
}

function listOwned({ metadata: { managedFields = [] } }: StoredObject): string[] {
  const owned = managedFields.flatMap((entry) =>
    listOwnedPaths(entry).map((path) =>
      [entry.manager, entry.operation, ...path.filter((step) => step !== '.')].join(),
    ),
  );
  return [...new Set(owned)].sort();
}

function isRunningPod(object: StoredObject): boolean {
  if (object.apiVersion !== 'v1' || object.kind !== 'Pod') return false;
  const { spec, status } = object as Pod;
  return Boolean(spec.nodeName) && !['Succeeded', 'Failed'].includes(status?.phase ?? '');
}
