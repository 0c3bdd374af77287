import { isPartial, isSameVersion, type KindCache } from '@keelson/cache';
import { isConflict, isNotFound, mergePatch, type Client } from '@keelson/client';
import {
  getField,
  isEqual,
  withCondition,
  type Condition,
  type ConditionInput,
  type StoredObject,
} from '@keelson/resource';
import { digestOf, type AppliedBodies } from './pass-backend.js';

const attempts = 8;
/** Those of applies have a slash. */
const conditionsSlot = 'conditions';

type Change = { metadata: { finalizers: string[] } } | { status: { conditions: Condition[] } };

/**
 * Writes the lists that a reconciler shares with others: finalizers and conditions. A merge patch under
 * an optimistic lock is right for any schema, where an apply would need the list to have merge keys.
 */
export class Bookkeeping {
  readonly #object: StoredObject;
  readonly #kindCache: KindCache;
  readonly #client: Client;
  readonly #applied: AppliedBodies;

  constructor(object: StoredObject, tools: { kindCache: KindCache; client: Client; applied: AppliedBodies }) {
    this.#object = object;
    this.#kindCache = tools.kindCache;
    this.#client = tools.client;
    this.#applied = tools.applied;
  }

  /** Resolves to the cached object that has the finalizer, or to `undefined` if it is too late for one. */
  async addFinalizer(finalizer: string): Promise<StoredObject | undefined> {
    await this.#change(false, ({ metadata: { finalizers = [], deletionTimestamp } }) =>
      deletionTimestamp || finalizers.includes(finalizer)
        ? undefined
        : { metadata: { finalizers: [...finalizers, finalizer] } },
    );
    const latest = await this.#kindCache.peek(this.#object.metadata);
    const { uid, finalizers, deletionTimestamp } = latest?.metadata ?? {};
    return uid === this.#object.metadata.uid && finalizers?.includes(finalizer) && !deletionTimestamp
      ? latest
      : undefined;
  }

  async removeFinalizer(finalizer: string): Promise<void> {
    await this.#change(false, ({ metadata: { finalizers = [] } }) =>
      finalizers.includes(finalizer)
        ? { metadata: { finalizers: finalizers.filter((other) => other !== finalizer) } }
        : undefined,
    );
  }

  async writeConditions(wanted: readonly ConditionInput[]): Promise<void> {
    // The generation that the pass saw, even if there is a newer one by now.
    const { generation } = this.#object.metadata;
    // A built-in kind drops some fields of a condition, so what it stores never equals what was sent.
    const digest = digestOf([wanted, generation]);
    const stored = await this.#change(isPartial(this.#kindCache.scope), (latest) => {
      if (this.#applied.repeats(latest, conditionsSlot, digest)) return undefined;
      const before = getField(getField(latest, 'status'), 'conditions') as Condition[] | undefined;
      const conditions = wanted.reduce(
        (list, condition) =>
          withCondition(list, {
            ...condition,
            observedGeneration: condition.observedGeneration ?? generation,
          }),
        before ?? [],
      );
      return isEqual(before, conditions) ? undefined : { status: { conditions } };
    });
    if (stored) this.#applied.note(stored, conditionsSlot, { digest, hasConditions: true });
  }

  /** Does nothing once the object is gone, or its name has passed to another. Resolves to the cached result of a status write. */
  async #change(
    needsWholeObject: boolean,
    changeOf: (latest: StoredObject) => Change | undefined,
  ): Promise<StoredObject | undefined> {
    const { apiVersion, kind, metadata: key } = this.#object;
    for (let attempt = 1; ; attempt++) {
      const cached = needsWholeObject || attempt > 1 ? undefined : await this.#kindCache.peek(key);
      const latest = cached ?? (await this.#client.find({ apiVersion, kind }, key, { live: true }));
      const change = latest?.metadata.uid === key.uid ? changeOf(latest) : undefined;
      if (!latest || !change) return undefined;

      const { name, namespace, uid, resourceVersion } = latest.metadata;
      const target = { apiVersion, kind, metadata: { name, namespace, uid } };
      const patch = mergePatch({
        ...change,
        metadata: { ...('metadata' in change && change.metadata), resourceVersion },
      });
      try {
        const answer = await ('status' in change ? this.#client.status() : this.#client).patch(target, patch);
        const stored = cached && 'status' in change ? await this.#kindCache.peek(key) : undefined;
        if (!cached || !isSameVersion(stored, answer)) return undefined;
        this.#applied.carry(cached, stored);
        return stored;
      } catch (error) {
        if (isNotFound(error)) return undefined;
        if (!isConflict(error) || attempt === attempts) throw error;
      }
    }
  }
}
