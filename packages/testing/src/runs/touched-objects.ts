import type { Client, WriteRequest } from '@keelson/client';
import { formatKind, type KindRef, type ObjectKey, type StoredObject } from '@keelson/resource';
import { eventually } from '../eventually.js';
import { ignoreUnserved } from '../ignore-unserved.js';
import type { Masks } from './masks.js';

/** An object outside the run's namespace. */
interface Outsider {
  kind: KindRef;
  namespace: string | undefined;
  name: string;
  /** As it was before the run first wrote it. Undefined if it is the run's own. */
  earlier: Promise<StoredObject | undefined>;
}

/** The operator's writes before the scenario begins are about older objects. */
export type Writer = 'starting operator' | 'operator' | 'scenario';

/** Kubernetes' own controllers put these into every namespace, in their own time. */
const ambient = ['ConfigMap kube-root-ca.crt', 'ServiceAccount default'];

/** Remembers what a run wrote, so that it can be compared and removed. */
export class TouchedObjects {
  readonly #client: Client;
  readonly #namespace: string;
  readonly #masks: Masks;
  readonly #kinds = new Map<string, KindRef>();
  readonly #outside = new Map<string, Outsider>();
  readonly #ignored = new Set<string>();

  /** Also covers the objects of the `reference` run, as a run may fail by leaving something untouched. */
  constructor(client: Client, namespace: string, masks: Masks, reference?: TouchedObjects) {
    this.#client = client;
    this.#namespace = namespace;
    this.#masks = masks;
    if (!reference) return;
    this.#kinds = new Map(reference.#kinds);
    const rename = (text: string): string => text.replaceAll(reference.#namespace, namespace);
    for (const { kind, namespace: other, name } of reference.#outside.values()) {
      if (reference.isNamedAfterRun({ namespace: other, name }))
        this.#addOutsider(kind, other && rename(other), rename(name));
    }
  }

  /** Whether no other run can have an object of this key. */
  isNamedAfterRun({ namespace = '', name }: ObjectKey): boolean {
    return name.includes(this.#namespace) || namespace.includes(this.#namespace);
  }

  /** Call before the write is sent. Resolves to false for an older object that the operator writes after each start, which does not count. */
  async expect({ resource, namespace, name }: WriteRequest, writer: Writer): Promise<boolean> {
    const kind = { apiVersion: resource.apiVersion, kind: resource.kind };
    if (namespace === this.#namespace) this.#kinds.set(`${resource.plural}.${resource.group}`, kind);
    // No write names the claims that a StatefulSet gets, but they hold its data.
    if (namespace === this.#namespace && kind.kind === 'StatefulSet')
      this.#kinds.set('persistentvolumeclaims.', { apiVersion: 'v1', kind: 'PersistentVolumeClaim' });
    if (namespace === this.#namespace || name === undefined) return true;

    const id = idOf(kind, namespace, name);
    if (writer === 'starting operator') this.#ignored.add(id);
    if (writer === 'scenario') this.#ignored.delete(id);
    if (this.#ignored.has(id)) return false;
    const isOwn = this.isNamedAfterRun({ namespace, name });
    await this.#addOutsider(kind, namespace, name, { mayBeOlder: !isOwn }).earlier;
    return true;
  }

  /** Call it with the write's answer, which is the first to tell a created object's name. */
  note({ verb, resource, namespace }: WriteRequest, { metadata }: Partial<StoredObject>): void {
    if (!metadata?.name) return;
    this.#masks.learn(metadata);
    if (verb !== 'create' || namespace === this.#namespace) return;
    const kind = { apiVersion: resource.apiVersion, kind: resource.kind };
    // A watch can outrun this answer, so the object may have been taken for an older one by now.
    this.#addOutsider(kind, namespace, metadata.name).earlier = Promise.resolve(undefined);
  }

  /** As `objects`, once no CRD among them is being deleted. The server does that by itself, and `settled` does not wait for it. */
  async objectsAtRest(): ReturnType<TouchedObjects['objects']> {
    const read = async (): ReturnType<TouchedObjects['objects']> => {
      const objects = await this.objects();
      const isGoing = ({ now }: (typeof objects)[number]): boolean =>
        now?.kind === 'CustomResourceDefinition' && now.metadata.deletionTimestamp !== undefined;
      if (objects.some(isGoing)) throw new Error('A CRD is still being deleted.');
      return objects;
    };
    return eventually(read).catch(() => this.objects());
  }

  /** What is there now. `earlier` is set for an object that is not the run's own. */
  async objects(): Promise<{ now: StoredObject | undefined; earlier?: StoredObject | undefined }[]> {
    const inside = await Promise.all(
      [...this.#kinds.values()].map((kind) =>
        this.#client.list(kind, { namespace: this.#namespace }).catch(ignoreUnserved),
      ),
    );
    const outside = await Promise.all(
      [...this.#outside.values()].map(async ({ kind, earlier, ...key }) => ({
        now: await this.#client.find(kind, key).catch(ignoreUnserved),
        earlier: await earlier,
      })),
    );
    const own = inside
      .flatMap((list) => list ?? [])
      .filter(({ kind, metadata }) => !ambient.includes(`${kind} ${metadata.name}`));
    return [...own.map((now) => ({ now })), ...outside];
  }

  /** An object that may be older than the run is read when it is first added. */
  #addOutsider(
    kind: KindRef,
    namespace: string | undefined,
    name: string,
    { mayBeOlder = false } = {},
  ): Outsider {
    const id = idOf(kind, namespace, name);
    const known = this.#outside.get(id);
    if (known) return known;
    const earlier = mayBeOlder
      ? this.#client.find(kind, { namespace, name }).catch(ignoreUnserved)
      : Promise.resolve(undefined);
    const outsider = { kind, namespace, name, earlier };
    this.#outside.set(id, outsider);
    return outsider;
  }
}

function idOf(kind: KindRef, namespace: string | undefined, name: string): string {
  return `${formatKind(kind)} ${namespace ?? ''}/${name}`;
}
