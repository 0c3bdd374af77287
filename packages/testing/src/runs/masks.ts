import { getField, isJsonObject, ownerMark, type KubeObject, type StoredMeta } from '@keelson/resource';
import { numberAlike } from './end-state.js';

/** Fields whose values the cluster hands out, or counts up. */
const allocated = new Set([
  'clusterIP',
  'clusterIPs',
  'nodePort',
  'healthCheckNodePort',
  'podIP',
  'podIPs',
  'resourceVersion',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
]);

/** Lists whose order follows that of the writes. */
const sets = new Set(['conditions', 'finalizers', 'ownerReferences']);

/** Hides what differs between any two runs: the namespace, generated names, uids and times. */
export class Masks {
  readonly #namespace: string;
  /** Also of objects that are gone by now, as others may still name them. */
  readonly #prefixes = new Map<string, string>();
  readonly #hashes = new Set<string>();

  constructor(namespace: string) {
    this.#namespace = namespace;
  }

  learn({ name, generateName, labels }: StoredMeta): void {
    // The server cuts a long prefix to make room for its five characters. A StatefulSet's pods have a prefix too, but an ordinal after it.
    if (generateName && name.slice(0, -5) === generateName.slice(0, 58))
      this.#prefixes.set(name, generateName);
    for (const hash of [labels?.['pod-template-hash'], labels?.['controller-revision-hash']])
      if (hash && hash.length >= 5) this.#hashes.add(hash);
  }

  text(text: string): string {
    let masked = text.replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, '<uid>');
    for (const [name, prefix] of this.#prefixes) masked = masked.replaceAll(name, `${prefix}*`);
    for (const hash of this.#hashes) masked = masked.replaceAll(hash, '<hash>');
    return masked
      .replaceAll(this.#namespace, '<namespace>')
      .replace(/\b(generation:? )\d+/gi, '$1<number>')
      .replace(/\bkube-api-access-[a-z0-9]{5}\b/g, 'kube-api-access-*')
      .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g, '<time>');
  }

  object(object: KubeObject & Record<string, unknown>): unknown {
    // How many writes it took to get here is no part of the state.
    const { managedFields, generation, ...metadata } = object.metadata;
    const isSecret = object.apiVersion === 'v1' && object.kind === 'Secret';
    return this.value({ ...object, metadata, ...(isSecret && decoded(object.data)) }, generation);
  }

  value(value: unknown, generation?: number): unknown {
    if (typeof value === 'string') return this.text(value);
    if (Array.isArray(value)) return value.map((item) => this.value(item, generation));
    if (!isJsonObject(value)) return value;
    // Two keys may be masked alike, as those of records by uuid are.
    const fields = Object.entries(value).flatMap(([name, field]) =>
      field === undefined ? [] : { id: this.text(name), masked: this.#field(name, field, generation) },
    );
    return Object.fromEntries(numberAlike(fields).map(({ id, masked }) => [id, masked]));
  }

  #field(name: string, field: unknown, generation: number | undefined): unknown {
    if (allocated.has(name) && field !== 'None') return '<allocated>';
    // It covers the namespace and the owner's name, which differ from run to run.
    if (name === 'keelson.dev/body-hash') return '<hash>';
    // The label is a hash of the owner's key, which the annotation of that name spells out.
    if (name === ownerMark && typeof field === 'string' && !field.includes(' ')) return '<hash>';
    if (/[a-z]Generation$|^generation$/.test(name) && typeof field === 'number')
      return field === generation ? '<current>' : '<earlier>';
    const masked = this.value(field, generation);
    if (!Array.isArray(masked) || !sets.has(name)) return masked;
    const keyOf = (item: unknown): string => JSON.stringify(getField(item, 'type') ?? item);
    return masked.sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
  }
}

/** Base64 would hide a namespace or a generated name from the masks. Latin-1 loses no byte. */
function decoded(data: unknown): { data?: object } {
  if (!isJsonObject(data)) return {};
  const decode = (value: unknown): unknown =>
    typeof value === 'string' ? Buffer.from(value, 'base64').toString('latin1') : value;
  return { data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, decode(value)])) };
}
