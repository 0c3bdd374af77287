import { foldStringData, isConflict, isForbidden, isNotFound, objectTarget } from '@keelson/client';
import {
  assertKind,
  clone,
  describeObject,
  formatKey,
  getField,
  groupOf,
  isControlledBy,
  withOwner,
  type KindRef,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import type { OwnOptions } from '../context.js';
import { includesKind } from '../definition.js';
import { DependentApply, type OwnerScope } from './apply-dependent.js';
import { mergeDuplicates } from './duplicates.js';
import { reconcilerLabel } from './ownership.js';
import { propagationPolicies } from './replace.js';

const maxDeleteAttempts = 4;

/** `own` and `prune` for one reconcile of one owner. */
export class Dependents {
  readonly #scope: OwnerScope;
  readonly #kept = new Set<string>();
  #unfinished = 0;

  constructor(scope: OwnerScope) {
    this.#scope = scope;
  }

  async own(given: KubeObject, { ...options }: OwnOptions = {}): Promise<StoredObject> {
    // Never counted down after a throw: prune must not take a failed dependent for an unwanted one.
    this.#unfinished++;
    const stored = await new DependentApply(
      this.#scope,
      await this.#buildBody(given, options),
      options,
    ).run();
    this.#kept.add(identify(stored));
    this.#unfinished--;
    return stored;
  }

  /** Resolves to what it deleted. Once `hasEnded`, a later reconcile may have made dependents that this one never saw. */
  async prune(hasEnded: () => boolean): Promise<StoredObject[]> {
    const { owner, definition } = this.#scope;
    const assertAllowed = (): void => {
      if (this.#unfinished === 0 && !hasEnded()) return;
      const problem = hasEnded()
        ? 'its reconcile has ended, and a later one may need them. Await prune() before reconcile returns.'
        : 'a call of own() failed or is still pending. Await every own() first, and let its errors end the reconcile.';
      throw new Error(`Cannot prune the dependents of ${describeObject(owner)}: ${problem}`);
    };
    assertAllowed();
    const deleted: StoredObject[] = [];
    for (const kind of definition.owns) {
      for (const object of await this.#listCandidates(kind))
        if (await this.#deleteIfUnwanted(object, assertAllowed)) deleted.push(object);
    }
    return deleted;
  }

  async #deleteIfUnwanted(listed: StoredObject, assertAllowed: () => void): Promise<boolean> {
    const { client, owner, definition } = this.#scope;
    let object: StoredObject | undefined = listed;
    for (let attempt = 1; object; attempt++) {
      const { deletionTimestamp, labels, resourceVersion } = object.metadata;
      assertAllowed();
      const isOurs = isControlledBy(object, owner) && labels?.[reconcilerLabel] === definition.name;
      if (!isOurs || deletionTimestamp || this.#kept.has(identify(object))) break;
      try {
        // The version spares an object that was orphaned since it was listed. By default a Job would leave its pods.
        await client.delete(object, { propagationPolicy: 'Background', preconditions: { resourceVersion } });
        return true;
      } catch (error) {
        if (isNotFound(error)) break;
        if (!isConflict(error) || attempt === maxDeleteAttempts) throw error;
        object = await client.find(listed, listed.metadata, { live: true });
      }
    }
    return false;
  }

  /** The client asks the server where the cache does not cover them all, as those outside its scope have to go too. */
  async #listCandidates(kind: KindRef<KubeObject>): Promise<StoredObject[]> {
    const { client, owner, definition, cache } = this.#scope;
    const labels = { [reconcilerLabel]: definition.name };
    const listIn = (namespace: string | undefined): Promise<StoredObject[]> =>
      client.list(kind as KindRef, { namespace, owner, labels });
    try {
      return await listIn(owner.metadata.namespace);
    } catch (error) {
      // An operator that is limited to some namespaces seldom has rights in the others.
      const namespaces = [...(cache.find(kind)?.readers ?? [])].flatMap(
        ({ informer }) => informer.scope.namespace ?? [],
      );
      if (!isForbidden(error) || owner.metadata.namespace || namespaces.length === 0) throw error;
      return (await Promise.all(namespaces.map(listIn))).flat();
    }
  }

  async #buildBody(given: KubeObject, { onImmutable }: OwnOptions): Promise<KubeObject> {
    const { owner, definition, settings } = this.#scope;
    assertKind(given);
    if (!includesKind(definition.owns, given)) {
      throw new TypeError(
        `Cannot own a ${given.kind} (${given.apiVersion}): add that kind to the "owns" field of the ${definition.name} reconciler, so that it is watched.`,
      );
    }
    const body = foldStringData(clone(given));
    const { uid, resourceVersion, ...metadata } = { ...body.metadata };
    const wanted = { name: metadata.name, namespace: metadata.namespace || owner.metadata.namespace };
    const { namespace } = await objectTarget(settings, body, wanted, {});
    const labels = Object.assign(metadata.labels ?? {}, { [reconcilerLabel]: definition.name });
    body.metadata = Object.assign(metadata, { namespace, labels });
    if (onImmutable !== undefined && !Object.hasOwn(propagationPolicies, onImmutable)) {
      throw new TypeError(
        `Cannot own ${describeObject(body)}: onImmutable is ${JSON.stringify(onImmutable)}. Give 'replace' or 'replace-orphan', or leave it out.`,
      );
    }
    mergeDuplicates(getField(body, 'spec') ?? getField(body, 'template'), describeObject(body));
    return withOwner(body, owner);
  }
}

function identify(object: StoredObject): string {
  return `${object.kind}.${groupOf(object)} ${formatKey(object.metadata)}`;
}
