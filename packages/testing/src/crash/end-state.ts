import type { Client, WriteRequest } from '@keelson/client';
import { changedPaths } from '@keelson/controller';
import {
  clone,
  describeObject,
  formatKind,
  getField,
  isJsonObject,
  type KindRef,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import type { CrashSafetyOptions } from './options.js';

/** Objects by their masked names, as in `ConfigMap <namespace>/web-*`. */
export type EndState = Map<string, unknown>;

/** Remembers what a run wrote, so that it can be compared and removed. */
export class Footprint {
  readonly #namespace: string;
  readonly #kinds = new Map<string, KindRef>();
  readonly #outside = new Map<string, { kind: KindRef; namespace: string | undefined; name: string }>();
  readonly #ignored = new Set<string>();
  /** The prefix of each generated name, also of objects that are gone by now. */
  readonly generated = new Map<string, string>();
  /** Of the objects outside the namespace that the run made, and did not just change. */
  readonly #madeUids = new Set<string>();
  readonly #began = Math.floor(Date.now() / 1000) * 1000;

  constructor(namespace: string) {
    this.#namespace = namespace;
  }

  /** Returns false for an object from before the run, which the operator looks at again after each start. */
  note(
    { resource, namespace, name }: WriteRequest,
    answer: Partial<StoredObject>,
    isBeforeRun: boolean,
  ): boolean {
    const kind = { apiVersion: resource.apiVersion, kind: resource.kind };
    const { metadata } = answer;
    const storedName = name ?? metadata?.name;
    if (metadata?.generateName && metadata.name.startsWith(metadata.generateName.slice(0, 58)))
      this.generated.set(metadata.name, metadata.generateName);
    if (namespace === this.#namespace) this.#kinds.set(`${resource.plural}.${resource.group}`, kind);
    if (namespace === this.#namespace || storedName === undefined) return true;

    const id = `${formatKind(kind)} ${namespace ?? ''}/${storedName}`;
    if (isBeforeRun) this.#ignored.add(id);
    if (this.#ignored.has(id)) return false;
    this.#outside.set(id, { kind, namespace, name: storedName });
    const isNamedForRun = storedName.includes(this.#namespace) || this.generated.has(storedName);
    if (metadata?.uid && (isNamedForRun || Date.parse(metadata.creationTimestamp) > this.#began))
      this.#madeUids.add(metadata.uid);
    return true;
  }

  async objects(client: Client): Promise<StoredObject[]> {
    const inside = await Promise.all(
      [...this.#kinds.values()].map((kind) => client.list(kind, { namespace: this.#namespace })),
    );
    const outside = await Promise.all(
      [...this.#outside.values()].map(({ kind, ...key }) => client.find(kind, key)),
    );
    // Kubernetes' own controllers put these into every namespace, in their own time.
    const isAmbient = ({ kind, metadata }: StoredObject): boolean =>
      ['ConfigMap kube-root-ca.crt', 'ServiceAccount default'].includes(`${kind} ${metadata.name}`);
    return [
      ...inside.flat().filter((object) => !isAmbient(object)),
      ...outside.flatMap((object) => object ?? []),
    ];
  }

  isDisposable({ metadata }: StoredObject): boolean {
    return metadata.namespace === this.#namespace || this.#madeUids.has(metadata.uid);
  }

  /** Hides what differs between any two runs: the namespace, generated names, uids and times. */
  readonly maskText = (text: string): string => {
    let masked = text;
    for (const [name, prefix] of this.generated) masked = masked.replaceAll(name, `${prefix}*`);
    return masked
      .replaceAll(this.#namespace, '<namespace>')
      .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, '<uid>')
      .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g, '<time>');
  };
}

const allocated = new Set([
  'clusterIP',
  'clusterIPs',
  'nodePort',
  'healthCheckNodePort',
  'podIP',
  'podIPs',
  'resourceVersion',
]);

export function toEndState(
  objects: StoredObject[],
  external: unknown,
  footprint: Footprint,
  mask: CrashSafetyOptions['mask'],
): EndState {
  for (const { metadata } of objects)
    if (metadata.generateName && !footprint.generated.has(metadata.name))
      footprint.generated.set(metadata.name, metadata.generateName);
  const entries = objects.map((object) => {
    const copy = clone(object) as KubeObject & Record<string, unknown>;
    mask?.(copy);
    // How many writes it took to get here is no part of the state.
    const { managedFields, generation, ...metadata } = copy.metadata;
    const masked = maskValue({ ...copy, metadata }, footprint, object.metadata.generation);
    return { id: footprint.maskText(describeObject(object)), masked, text: JSON.stringify(masked) };
  });
  const state: EndState = new Map();
  for (const { id, masked } of entries.sort((a, b) => a.text.localeCompare(b.text))) {
    let unique = id;
    for (let n = 2; state.has(unique); n++) unique = `${id} (number ${n})`;
    state.set(unique, masked);
  }
  return external === undefined
    ? state
    : state.set('the external state', maskValue(clone(external), footprint, undefined));
}

function maskValue(value: unknown, footprint: Footprint, generation: number | undefined): unknown {
  if (typeof value === 'string') return footprint.maskText(value);
  if (Array.isArray(value)) return value.map((item) => maskValue(item, footprint, generation));
  if (!isJsonObject(value)) return value;
  const maskField = (name: string, field: unknown): unknown => {
    if (allocated.has(name) && field !== 'None') return '<allocated>';
    if (name === 'observedGeneration') return field === generation ? '<current>' : '<earlier>';
    const masked = maskValue(field, footprint, generation);
    // These are sets, whose order follows that of the writes.
    const isSet = Array.isArray(masked) && (name === 'conditions' || name === 'finalizers');
    return isSet
      ? masked.sort((a, b) =>
          String(getField(a, 'type') ?? a).localeCompare(String(getField(b, 'type') ?? b)),
        )
      : masked;
  };
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [footprint.maskText(name), maskField(name, field)]),
  );
}

/** One line for each way in which `actual` departs from `expected`. */
export function differences(expected: EndState, actual: EndState): string[] {
  const at = (root: unknown, path: string[]): string => {
    const value = path.reduce(
      (parent, name) =>
        Array.isArray(parent) ? (parent as unknown[])[Number(name)] : getField(parent, name),
      root,
    );
    return value === undefined ? 'absent' : JSON.stringify(value).slice(0, 200);
  };
  return [...new Set([...expected.keys(), ...actual.keys()])].sort().flatMap((id) => {
    if (!actual.has(id)) return `${id} is missing`;
    if (!expected.has(id)) return `${id} should not exist`;
    const [wanted, found] = [expected.get(id), actual.get(id)];
    return changedPaths(wanted, found).map(
      (path) => `${id}: ${path.join('.') || 'it'} is ${at(found, path)}, and should be ${at(wanted, path)}`,
    );
  });
}
