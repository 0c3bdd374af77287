import { getField, isEqual, type KubeObject, type ManagedFieldsEntry } from '@keelson/resource';

/** One entry of an object's `managedFields`, without most of its fields. */
export interface FieldManager {
  readonly name: string;
  readonly operation: string;
  /** Empty for the main endpoint. */
  readonly subresource: string;
  /** The top-level fields of `status` in which it owns something. */
  readonly statusFields: readonly string[];
}

const maxSharedSummaries = 1000;

/**
 * Remembers who has written each cached object. The cache drops `managedFields`, which would double its
 * size. A summary is small, and objects that have the same one share it.
 */
export class FieldManagers {
  readonly #byObject = new WeakMap<KubeObject, readonly FieldManager[]>();
  readonly #shared = new Map<string, readonly FieldManager[]>();
  #last: readonly FieldManager[] = [];

  add(cached: KubeObject, managedFields: readonly ManagedFieldsEntry[] | undefined): void {
    if (!managedFields) return;
    const summary = managedFields.map(summarize);
    // Objects of one list mostly have the same writers, and comparing costs less than making an id.
    if (!isEqual(summary, this.#last)) {
      const id = JSON.stringify(summary);
      if (this.#shared.size >= maxSharedSummaries) this.#shared.clear();
      this.#shared.set(id, (this.#last = this.#shared.get(id) ?? summary));
    }
    this.#byObject.set(cached, this.#last);
  }

  /** Takes the cache's own object, or one that came from the server. */
  get(object: KubeObject): readonly FieldManager[] {
    return object.metadata.managedFields?.map(summarize) ?? this.#byObject.get(object) ?? [];
  }
}

function summarize({
  manager = '',
  operation = '',
  subresource = '',
  fieldsV1,
}: ManagedFieldsEntry): FieldManager {
  const steps = subresource === 'status' ? Object.keys(getField(fieldsV1, 'f:status') ?? {}) : [];
  const statusFields = steps.filter((step) => step.startsWith('f:')).map((step) => step.slice(2));
  return { name: manager, operation, subresource, statusFields };
}
