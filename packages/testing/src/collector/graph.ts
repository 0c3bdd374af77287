import type { OwnerReference, StoredObject } from '@keelson/resource';

export const foregroundFinalizer = 'foregroundDeletion';
export const orphanFinalizer = 'orphan';

/** Who owns what, and what is in which namespace, at one moment. */
export class Graph {
  readonly objects: readonly StoredObject[];
  readonly #byUid = new Map<string, StoredObject>();
  readonly #byOwner = new Map<string, StoredObject[]>();
  readonly #byNamespace = new Map<string, StoredObject[]>();

  constructor(objects: readonly StoredObject[]) {
    this.objects = objects;
    for (const object of objects) {
      const { uid, namespace } = object.metadata;
      this.#byUid.set(uid, object);
      if (namespace) append(this.#byNamespace, namespace, object);
      for (const reference of ownersOf(object)) append(this.#byOwner, reference.uid, object);
    }
  }

  /** A reference reaches into its object's own namespace, or to a cluster-scoped owner. */
  owner(dependent: StoredObject, { uid, kind, name }: OwnerReference): StoredObject | undefined {
    const owner = this.#byUid.get(uid);
    if (owner?.kind !== kind || owner.metadata.name !== name) return undefined;
    return [undefined, dependent.metadata.namespace].includes(owner.metadata.namespace) ? owner : undefined;
  }

  dependents(owner: StoredObject): StoredObject[] {
    return (this.#byOwner.get(owner.metadata.uid) ?? []).filter((dependent) =>
      ownersOf(dependent).some((reference) => this.owner(dependent, reference) === owner),
    );
  }

  /** Whether a dependent holds up the foreground deletion of the object with this uid. */
  isBlocked(uid: string): boolean {
    const owner = this.#byUid.get(uid);
    const blocks = (reference: OwnerReference): boolean =>
      reference.uid === uid && !!reference.blockOwnerDeletion;
    return !!owner && this.dependents(owner).some((dependent) => ownersOf(dependent).some(blocks));
  }

  get(uid: string): StoredObject | undefined {
    return this.#byUid.get(uid);
  }

  contents(namespace: string): StoredObject[] {
    return this.#byNamespace.get(namespace) ?? [];
  }
}

/** Kubernetes does not collect Events. */
export function ownersOf(object: StoredObject): OwnerReference[] {
  return isCore(object, 'Event') ? [] : (object.metadata.ownerReferences ?? []);
}

export function isCore(object: StoredObject, kind: string): boolean {
  return object.apiVersion === 'v1' && object.kind === kind;
}

/** Whether the object is being deleted, and waits for this finalizer. */
export function awaits({ metadata }: StoredObject, finalizer: string): boolean {
  return !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(finalizer);
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
