import { isPartial } from '@keelson/cache';
import { ApiError, isSameVersion, sendWrite, type Target } from '@keelson/client';
import { readApplied, type Writer } from '@keelson/fields';
import {
  describeObject,
  type KubeObject,
  type ManagedFieldsEntry,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import type { ReconcileClients } from '../reconciliation/clients.js';
import { conflictError } from '../writes/locked-patch.js';

export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

/** The requests that one call of `own` makes about its dependent. */
export class DependentRequests {
  readonly clients: ReconcileClients;
  /** The entry of `managedFields` that its applies write. */
  readonly applier: Writer;
  readonly #target: Target;

  constructor(clients: ReconcileClients, target: Target, manager: string) {
    this.clients = clients;
    this.applier = { manager, operation: 'Apply', subresource: '', apiVersion: target.resource.apiVersion };
    this.#target = target;
  }

  /** Sends the private body as it is. `client.apply` would copy it a second time. */
  async apply(intent: KubeObject, preconditions: Preconditions, dryRun = false): Promise<StoredObject> {
    const body = { ...intent, metadata: Object.assign(preconditions, intent.metadata) };
    const write = { verb: 'apply', body, uid: preconditions.uid } as const;
    const target =
      body.metadata.name === this.#target.name ? this.#target : { ...this.#target, name: body.metadata.name };
    return (await sendWrite(this.clients.settings, target, write, { force: true, dryRun })) as StoredObject;
  }

  async findCached(needsContent: boolean): Promise<StoredObject | undefined> {
    const kindCache = this.clients.findCache(this.#target.resource);
    const cached = await kindCache?.peek(this.#target as ObjectKey, this.clients.signal);
    return cached && needsContent && this.#isPartial ? this.findLive() : cached;
  }

  findLive(): Promise<StoredObject | undefined> {
    const { resource, namespace, name = '' } = this.#target;
    const kind = { apiVersion: resource.apiVersion, kind: resource.kind };
    return this.clients.client.find(kind, { namespace, name }, { live: true });
  }

  /** The same version of the object as the server has it. A cached one lacks `managedFields`. */
  async withManagedFields(stored: StoredObject): Promise<StoredObject> {
    const live = stored.metadata.managedFields ? stored : await this.findLive();
    if (isSameVersion(live, stored)) return live;
    throw conflictError(`Cannot apply ${describeObject(stored)}: it changed while it was being applied.`);
  }

  /** As `withManagedFields`. If the object has none, as after some restores, a dry run has the server list its fields. */
  async withFieldOwners(stored: StoredObject): Promise<StoredObject> {
    const live = await this.withManagedFields(stored);
    if (live.metadata.managedFields) return live;
    const {
      apiVersion,
      kind,
      metadata: { name, uid, resourceVersion },
    } = live;
    const tried = await this.apply({ apiVersion, kind, metadata: { name } }, { uid, resourceVersion }, true);
    return { ...live, metadata: { ...live.metadata, managedFields: tried.metadata.managedFields } };
  }

  /** The whole object, and the `fieldsV1` of this reconciler's applies to it. It asks the server only if the cache cannot tell. */
  async withApplied(stored: StoredObject): Promise<[StoredObject, object]> {
    if (!stored.metadata.managedFields && !this.#isPartial) {
      const managers = this.clients.cluster.cache.fieldManagers.get(stored);
      const ours = managers.find(({ name, operation, subresource }) =>
        this.#isApplier({ manager: name, operation, subresource }),
      );
      if (!ours) return [stored, {}];
      if (ours.applied) return [stored, readApplied(ours.applied, stored)];
    }
    const live = await this.withManagedFields(stored);
    return [live, this.findApplied(live)];
  }

  /** For an object that came from the server. */
  findApplied({ metadata }: StoredObject): object {
    return metadata.managedFields?.find((entry) => this.#isApplier(entry))?.fieldsV1 ?? {};
  }

  #isApplier({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
    return manager === this.applier.manager && operation === 'Apply' && !subresource;
  }

  get #isPartial(): boolean {
    const kindCache = this.clients.findCache(this.#target.resource);
    return kindCache !== undefined && isPartial(kindCache.scope);
  }
}

/** Resolves to the server's objection to a dry run. A conflict or an outage says nothing of the object, and is thrown. */
export function catchObjection<T>(trial: Promise<T>): Promise<T | ApiError> {
  return trial.catch((thrown: unknown) => {
    const error = correctStatus(thrown);
    if (error instanceof ApiError && [400, 403, 422].includes(error.code)) return error;
    throw error;
  });
}

/** The server allocates a Service's node ports before it validates them, and reports two that are alike as its own fault. */
export function correctStatus(error: unknown): unknown {
  if (!(error instanceof ApiError) || !error.status.message?.startsWith('duplicate nodePort')) return error;
  const causes = [{ field: 'spec.ports', reason: 'FieldValueDuplicate', message: error.status.message }];
  return new ApiError(error.message, { ...error.status, code: 422, reason: 'Invalid', details: { causes } });
}
