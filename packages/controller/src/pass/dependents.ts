import { isPartial } from '@keelson/cache';
import {
  isConflict,
  isForbidden,
  isInvalid,
  isNotFound,
  objectTarget,
  type Client,
  type ClientSettings,
} from '@keelson/client';
import {
  assertKind,
  clone,
  controllerOf,
  describeObject,
  formatKey,
  groupOf,
  isControlledBy,
  OwnershipError,
  withOwner,
  type KindRef,
  type KubeObject,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import type { OwnOptions } from '../context.js';
import { includesKind, type Definition } from '../definition.js';
import type { CacheView } from '../mandate.js';

/** Names the reconciler that wrote a dependent, so that `prune` leaves those of others alone. */
const reconcilerLabel = 'keelson.dev/reconciler';

/** No stored object has this version, so an apply that sends it creates, or conflicts. */
const createOnly = '1';
const attempts = 3;

/** `own` and `prune` for one pass over one owner. */
export class Dependents {
  readonly #owner: StoredObject;
  readonly #definition: Definition;
  readonly #cache: CacheView;
  readonly #client: Client;
  readonly #settings: ClientSettings;
  readonly #kept = new Set<string>();
  #unfinished = 0;

  constructor(
    owner: StoredObject,
    tools: { definition: Definition; cache: CacheView; client: Client; settings: ClientSettings },
  ) {
    this.#owner = owner;
    this.#definition = tools.definition;
    this.#cache = tools.cache;
    this.#client = tools.client;
    this.#settings = tools.settings;
  }

  async own(given: KubeObject, options: OwnOptions = {}): Promise<StoredObject> {
    // Never counted down after a throw: prune must not take a failed dependent for an unwanted one.
    this.#unfinished++;
    const body = await this.#prepare(given);
    const key = body.metadata as ObjectKey;
    const findLive = (): Promise<StoredObject | undefined> =>
      this.#client.find({ apiVersion: body.apiVersion, kind: body.kind }, key, { live: true });
    const kindCache = this.#cache.find(body);
    let existing = await kindCache?.peek(key, this.#settings.signal);
    // It is what `once` returns, so it has to be whole.
    if (existing && options.once && kindCache && isPartial(kindCache.scope)) existing = await findLive();
    for (let attempt = 1; ; attempt++) {
      try {
        const stored = await this.#apply(body, existing, options);
        this.#kept.add(idOf(stored));
        this.#unfinished--;
        return stored;
      } catch (error) {
        // The cache may be behind or not cover it, so the server has the last word.
        const mayBeStale =
          isConflict(error) || (attempt === 1 && (error instanceof OwnershipError || isOtherUid(error)));
        if (!mayBeStale || attempt === attempts) throw error;
        existing = await findLive();
      }
    }
  }

  async prune(): Promise<void> {
    const assertFinished = (): void => {
      if (this.#unfinished === 0) return;
      throw new Error(
        `Cannot prune the dependents of ${describeObject(this.#owner)}: a call of own() failed or is still pending. Await every own() first, and let its errors end the pass.`,
      );
    };
    assertFinished();
    for (const kind of this.#definition.owns) {
      for (const object of await this.#candidates(kind)) {
        const { deletionTimestamp } = object.metadata;
        const isOurs = isControlledBy(object, this.#owner);
        assertFinished();
        if (!isOurs || deletionTimestamp || this.#kept.has(idOf(object))) continue;
        // A Job's pods would be orphaned by default. A conflict means that the name has another uid by now.
        await this.#client.delete(object, { propagationPolicy: 'Background' }).catch((error: unknown) => {
          if (!isNotFound(error) && !isConflict(error)) throw error;
        });
      }
    }
  }

  /** From the cache where it covers them all, as a dependent outside its scope has to go too. */
  async #candidates(kind: KindRef<KubeObject>): Promise<StoredObject[]> {
    const owner = this.#owner;
    const labels = { [reconcilerLabel]: this.#definition.name };
    const listIn = (namespace: string | undefined): Promise<StoredObject[]> =>
      this.#client.list(kind as KindRef, { namespace, owner, labels });
    try {
      return await listIn(owner.metadata.namespace);
    } catch (error) {
      // An operator that is limited to some namespaces seldom has rights in the others.
      const namespaces = [...(this.#cache.find(kind)?.readers ?? [])].flatMap(
        ({ informer }) => informer.scope.namespace ?? [],
      );
      if (!isForbidden(error) || owner.metadata.namespace || namespaces.length === 0) throw error;
      return (await Promise.all(namespaces.map(listIn))).flat();
    }
  }

  async #prepare(given: KubeObject): Promise<KubeObject> {
    assertKind(given);
    if (!includesKind(this.#definition.owns, given)) {
      throw new TypeError(
        `Cannot own a ${given.kind} (${given.apiVersion}): add that kind to the "owns" field of the ${this.#definition.name} reconciler, so that it is watched.`,
      );
    }
    const body = foldStringData(clone(given));
    const { uid, resourceVersion, ...metadata } = { ...body.metadata };
    const wanted = { name: metadata.name, namespace: metadata.namespace || this.#owner.metadata.namespace };
    const { namespace } = await objectTarget(this.#settings, body, wanted, {});
    const labels = Object.assign(metadata.labels ?? {}, { [reconcilerLabel]: this.#definition.name });
    body.metadata = Object.assign(metadata, { namespace, labels });
    return withOwner(body, this.#owner);
  }

  async #apply(
    body: KubeObject,
    existing: StoredObject | undefined,
    { once, adopt }: OwnOptions,
  ): Promise<StoredObject> {
    const send = (intent: KubeObject, precondition: object): Promise<StoredObject> =>
      this.#client.apply(
        { ...intent, metadata: Object.assign(precondition, intent.metadata) },
        { force: true },
      );
    if (!existing) return send(body, { resourceVersion: createOnly });

    const { uid, resourceVersion } = existing.metadata;
    if (isControlledBy(existing, this.#owner)) return once ? clone(existing) : send(body, { uid });
    const controller = controllerOf(existing);
    if (controller || !adopt) {
      const problem = controller
        ? `it is controlled by ${controller.kind} ${controller.name} (uid ${controller.uid}). Choose another name, or delete it.`
        : 'it exists and has no controller. Choose another name, delete it, or pass { adopt: true }.';
      throw new OwnershipError(
        `${describeObject(this.#owner)} cannot own ${describeObject(existing)}: ${problem}`,
      );
    }
    if (!once) return send(body, { uid, resourceVersion });
    const { name, namespace, ownerReferences } = body.metadata;
    const claim = { name, namespace, ownerReferences, labels: { [reconcilerLabel]: this.#definition.name } };
    return send({ apiVersion: body.apiVersion, kind: body.kind, metadata: claim }, { uid, resourceVersion });
  }
}

function isOtherUid(error: unknown): boolean {
  return (
    isInvalid(error) && (error.status.details?.causes ?? []).some(({ field }) => field === 'metadata.uid')
  );
}

function idOf(object: StoredObject): string {
  return `${object.kind}.${groupOf(object)} ${formatKey(object.metadata)}`;
}

/** The server never stores `stringData`, so an apply could not remove a key that was given there. */
function foldStringData(
  object: KubeObject & { data?: object; stringData?: Record<string, string | undefined> },
): KubeObject {
  if (object.kind !== 'Secret' || object.apiVersion !== 'v1' || !object.stringData) return object;
  const { stringData, ...rest } = object;
  const encoded = Object.entries(stringData).flatMap(([key, text]) =>
    text === undefined ? [] : [[key, Buffer.from(text).toString('base64')] as const],
  );
  return { ...rest, data: { ...rest.data, ...Object.fromEntries(encoded) } } as KubeObject;
}
