import { mergePatch, type Client, type DeleteOptions } from '@keelson/client';
import type { KindRef, KubeObject, OwnerReference, StoredObject } from '@keelson/resource';
import { ConfigMap, Namespace } from '@keelson/resource/kinds';

interface Traits {
  kind?: KindRef<KubeObject> & { scope?: string };
  namespace?: string;
  owners?: OwnerReference[];
  /** Gives it a finalizer that nothing removes. */
  held?: boolean;
}

export function ref({ apiVersion, kind, metadata: { name, uid } }: StoredObject): OwnerReference {
  return { apiVersion, kind, name, uid };
}

export const blocking = (owner: StoredObject): OwnerReference => ({
  ...ref(owner),
  blockOwnerDeletion: true,
});

/** Makes objects in a namespace of its own, and says what has become of them. */
export class Scene {
  readonly #made: StoredObject[] = [];

  private constructor(
    readonly client: Client,
    readonly namespace: Namespace,
  ) {}

  static async open(client: Client): Promise<Scene> {
    return new Scene(client, await client.create(Namespace.make({ metadata: { generateName: 'scene-' } })));
  }

  async make(name: string, traits: Traits = {}): Promise<StoredObject> {
    const { kind: { apiVersion, kind, scope } = ConfigMap, namespace = this.namespace.metadata.name } =
      traits;
    const metadata = {
      name,
      namespace: scope === 'Cluster' ? undefined : namespace,
      ownerReferences: traits.owners,
      finalizers: traits.held ? ['example.com/hold'] : undefined,
    };
    // The server holds up a POST to a new CRD, and not an apply.
    const object = await this.client.apply({
      apiVersion,
      kind,
      metadata,
      ...(apiVersion === 'v1' ? {} : { spec: {} }),
    });
    this.#made.push(object);
    return object;
  }

  delete(object: StoredObject, propagationPolicy?: DeleteOptions['propagationPolicy']): Promise<void> {
    return this.client.delete(object, { propagationPolicy });
  }

  async setOwners(object: StoredObject, ownerReferences: OwnerReference[]): Promise<void> {
    await this.client.patch(object, mergePatch({ metadata: { ownerReferences } }));
  }

  /** A line for each survivor, such as `child of parent, deleting`. */
  async survivors(): Promise<string[]> {
    const found = await Promise.all(
      [this.namespace, ...this.#made].map((object) => this.client.find(object, object.metadata)),
    );
    return found.flatMap((object, position) => {
      if (!object) return position === 0 ? ['no namespace'] : [];
      const { name, ownerReferences = [], deletionTimestamp } = object.metadata;
      if (position === 0) return deletionTimestamp ? ['namespace, deleting'] : [];
      const owners = ownerReferences.map((owner) => ` of ${owner.name}`).join('');
      return `${name}${owners}${deletionTimestamp ? ', deleting' : ''}`;
    });
  }
}
