import { isPartial, isSameVersion, type KindCache } from '@keelson/cache';
import {
  addAdvice,
  isConflict,
  isInvalid,
  type ApiError,
  type Client,
  type ClientSettings,
} from '@keelson/client';
import {
  clone,
  describeObject,
  isControlledBy,
  OwnershipError,
  type KubeObject,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import type { OwnOptions } from '../context.js';
import type { Definition } from '../definition.js';
import { conflictError, patchMetadata, versionOfNoObject } from '../locked-patch.js';
import { getChild } from '../managed-fields/field-path.js';
import { explainLeftovers, findReplacedManager } from '../managed-fields/leftovers.js';
import { addFields, isPreviousManager, transferFields } from '../managed-fields/transfer.js';
import type { CacheView } from '../mandate.js';
import { keepStoredValues, parseCreateOnly } from './create-only.js';
import { sortObjections } from './invalid-apply.js';
import { adopt, assertAdoptable, assertOwnerExists, updateOwnerVersion } from './ownership.js';
import { deleteForReplacement } from './replace.js';

/** What `own` and `prune` work with in one reconcile. */
export interface OwnerScope {
  owner: StoredObject;
  definition: Definition;
  cache: CacheView;
  client: Client;
  settings: ClientSettings;
}

const maxAttempts = 4;

/** One call of `own`: brings one dependent to `body`, whatever its past. */
export class DependentApply {
  readonly #scope: OwnerScope;
  readonly #body: KubeObject;
  readonly #options: OwnOptions;
  readonly #createOnly: string[][];
  #attempt = 1;
  #isBeingReplaced = false;

  constructor(scope: OwnerScope, body: KubeObject, options: OwnOptions) {
    this.#scope = scope;
    this.#body = body;
    this.#options = options;
    this.#createOnly = parseCreateOnly(options.createOnly ?? [], body);
  }

  async run(): Promise<StoredObject> {
    let existing = await this.#findCached(this.#scope.cache.find(this.#body));
    for (; ; this.#attempt++) {
      try {
        return await (existing ? this.#update(existing) : this.#create(this.#body));
      } catch (error) {
        // The cache may be behind or not cover the object, so decide again on what the server has.
        const mayBeStale = isConflict(error) || (this.#attempt === 1 && error instanceof OwnershipError);
        if (!mayBeStale || this.#isBeingReplaced || this.#attempt === maxAttempts) throw error;
        existing = await this.#findLive();
      }
    }
  }

  async #create(body: KubeObject): Promise<StoredObject> {
    const created = await this.#apply(body, { resourceVersion: versionOfNoObject });
    const unknown = this.#createOnly.find((path) => path.reduce<unknown>(getChild, created) === undefined);
    if (unknown) {
      this.#scope.settings.server.warnings.warn(
        `createOnly names ${unknown.join(' > ')}, which ${describeObject(created)} lacks. Check the spelling, and write a key with dots as ["example.com/key"].`,
        `createOnly ${created.kind} ${unknown.join()}`,
      );
    }
    return created;
  }

  async #update(existing: StoredObject): Promise<StoredObject> {
    const { client, owner, definition, cache, settings } = this.#scope;
    let stored = existing;
    if (!isControlledBy(stored, owner)) {
      assertAdoptable(stored, owner, this.#options.adopt);
      stored = await adopt(client, stored, owner, definition.name);
    }
    if (this.#options.once) return clone(await updateOwnerVersion(client, stored, owner));

    if (cache.fieldManagers.get(stored).some((manager) => isPreviousManager(manager, definition, ''))) {
      const managedFields = transferFields(await this.#withManagedFields(stored), definition, '');
      stored = await patchMetadata(client, stored, { managedFields });
    }
    const body = keepStoredValues(this.#body, stored, this.#createOnly);
    const applied = await this.#applyOver(stored, body);
    const leftovers = findReplacedManager(applied, body, definition.name);
    if (leftovers) settings.server.warnings.warn(leftovers.message, leftovers.topic);
    return applied;
  }

  /**
   * The version is a precondition. Without it, a dependent that was orphaned a moment ago would get the
   * reference to its deleted owner back, and be collected.
   */
  async #applyOver(stored: StoredObject, body: KubeObject): Promise<StoredObject> {
    const { uid, resourceVersion } = stored.metadata;
    // An object that changes all the time might conflict for ever, so the last attempt checks the owner instead.
    const isLocked = this.#attempt < maxAttempts || this.#createOnly.length > 0;
    if (!isLocked) await assertOwnerExists(this.#scope.client, this.#scope.owner, stored);
    try {
      return await this.#apply(body, isLocked ? { uid, resourceVersion } : { uid });
    } catch (error) {
      if (!isInvalid(error)) throw error;
      return this.#handleInvalid(error, await this.#withManagedFields(stored), body);
    }
  }

  async #handleInvalid(error: ApiError, stored: StoredObject, body: KubeObject): Promise<StoredObject> {
    const { client, definition } = this.#scope;
    const { blockingDefaults, isOnlyImmutable, areas } = sortObjections(error, body, stored);
    if (blockingDefaults.length > 0) {
      // Once these defaults count as applied by this reconciler, the same apply removes them by omission.
      const entry = {
        manager: definition.name,
        operation: 'Apply',
        subresource: '',
        apiVersion: body.apiVersion,
      };
      const managedFields = addFields(stored.metadata.managedFields ?? [], entry, blockingDefaults);
      const claimed = await patchMetadata(client, stored, { managedFields });
      if (!isSameVersion(claimed, stored)) return this.#applyOver(claimed, body);
    }
    if (isOnlyImmutable) return this.#replace(error, stored, body);
    throw addAdvice(error, explainLeftovers(stored, body, definition.name, areas));
  }

  async #replace(error: ApiError, stored: StoredObject, body: KubeObject): Promise<StoredObject> {
    const { client, owner, settings } = this.#scope;
    const { onImmutable } = this.#options;
    if (!onImmutable) {
      throw addAdvice(
        error,
        `To delete the ${body.kind} and create it again, pass { onImmutable: 'replace' } to own(), or 'replace-orphan' to keep its own dependents, such as pods.`,
      );
    }
    const isFree =
      !stored.metadata.deletionTimestamp &&
      (await assertOwnerExists(client, owner, stored).then(() =>
        deleteForReplacement(client, stored, body, { onImmutable, signal: settings.signal }),
      ));
    if (isFree) return this.#create(body);
    this.#isBeingReplaced = true;
    throw conflictError(
      `${describeObject(stored)} is being replaced, and the old one is not gone yet. It is created as soon as that has gone. If this lasts, look at its finalizers.`,
    );
  }

  #apply(body: KubeObject, preconditions: { uid?: string; resourceVersion?: string }): Promise<StoredObject> {
    const metadata = Object.assign(preconditions, body.metadata);
    return this.#scope.client.apply({ ...body, metadata }, { force: true });
  }

  async #findCached(kindCache: KindCache | undefined): Promise<StoredObject | undefined> {
    const cached = await kindCache?.peek(this.#body.metadata as ObjectKey, this.#scope.settings.signal);
    const needsContent = this.#options.once || this.#createOnly.length > 0;
    return cached && needsContent && kindCache && isPartial(kindCache.scope) ? this.#findLive() : cached;
  }

  #findLive(): Promise<StoredObject | undefined> {
    const { apiVersion, kind, metadata } = this.#body;
    return this.#scope.client.find({ apiVersion, kind }, metadata as ObjectKey, { live: true });
  }

  /** The same version of the object as the server has it. A cached one lacks `managedFields`. */
  async #withManagedFields(stored: StoredObject): Promise<StoredObject> {
    const live = stored.metadata.managedFields ? stored : await this.#findLive();
    if (isSameVersion(live, stored)) return live;
    throw conflictError(`Cannot apply ${describeObject(stored)}: it changed while it was being applied.`);
  }
}
