import type { ObjectEvent } from '@keelson/cache';
import type { Logger } from '@keelson/client';
import {
  assertKind,
  clone,
  describeObject,
  formatKind,
  isEqual,
  matchesLabels,
  parseLabels,
  type KindRef,
  type KubeObject,
  type LabelSelection,
} from '@keelson/resource';

/** The predicates that run none of the user's code, and so can be given the cache's own objects. */
const readOnly = new WeakSet<object>();

function markReadOnly<T extends KubeObject>(own: Predicate<T>): Predicate<T> {
  readOnly.add(own);
  return own;
}

/** Decides which events of one kind lead to a reconcile. */
export interface Predicate<T extends KubeObject = KubeObject> {
  readonly kind: KindRef<T>;
  test(event: ObjectEvent<T>): boolean;
}

/**
 * Any test of an event. At start-up and on a resync, each object is an `added` event.
 *
 * @example
 * predicate(Pod, ({ object }) => object.status?.phase === 'Failed');
 */
export function predicate<T extends KubeObject>(
  kind: KindRef<T>,
  test: (event: ObjectEvent<T>) => boolean,
): Predicate<T> {
  assertKind(kind);
  return { kind, test };
}

/**
 * Passes additions, deletions, and the updates in which the selected value differs.
 *
 * @example
 * changed(Database, (db) => db.spec.replicas);
 */
export function changed<T extends KubeObject>(
  kind: KindRef<T>,
  select: (object: T) => unknown,
): Predicate<T> {
  return predicate(
    kind,
    (event) => event.type !== 'updated' || !isEqual(select(event.previous), select(event.object)),
  );
}

/** Drops updates that leave the spec alone. For a kind without generations, such as ConfigMap, every update passes. */
export function generationChanged<T extends KubeObject>(kind: KindRef<T>): Predicate<T> {
  return markReadOnly(changed(kind, ({ metadata }) => metadata.generation ?? metadata.resourceVersion));
}

/** Drops updates that leave the labels alone. */
export function labelsChanged<T extends KubeObject>(kind: KindRef<T>): Predicate<T> {
  return markReadOnly(changed(kind, ({ metadata }) => metadata.labels ?? {}));
}

/** Drops updates that leave the annotations alone. */
export function annotationsChanged<T extends KubeObject>(kind: KindRef<T>): Predicate<T> {
  return markReadOnly(changed(kind, ({ metadata }) => metadata.annotations ?? {}));
}

/** Passes the events of objects that match a label selector. */
export function hasLabels<T extends KubeObject>(kind: KindRef<T>, labels: LabelSelection): Predicate<T> {
  const requirements = parseLabels(labels);
  return markReadOnly(predicate(kind, ({ object }) => matchesLabels(requirements, object.metadata.labels)));
}

/** Passes what all of them pass. */
export function and<T extends KubeObject>(
  first: Predicate<T>,
  ...others: Predicate<NoInfer<T>>[]
): Predicate<T> {
  assertOneKind(first.kind, others);
  return predicate(first.kind, (event) => first.test(event) && others.every((other) => other.test(event)));
}

/** Passes what any of them passes. */
export function or<T extends KubeObject>(
  first: Predicate<T>,
  ...others: Predicate<NoInfer<T>>[]
): Predicate<T> {
  assertOneKind(first.kind, others);
  return predicate(first.kind, (event) => first.test(event) || others.some((other) => other.test(event)));
}

/** Passes what `opposite` drops. */
export function not<T extends KubeObject>(opposite: Predicate<T>): Predicate<T> {
  return predicate(opposite.kind, (event) => !opposite.test(event));
}

export function assertOneKind(kind: KindRef<KubeObject>, predicates: readonly Predicate[]): void {
  const other = predicates.find((each) => formatKind(each.kind) !== formatKind(kind));
  if (!other) return;
  throw new TypeError(
    `A predicate for ${formatKind(other.kind)} cannot test events of ${formatKind(kind)}. List it by itself in "predicates".`,
  );
}

/** Tests an event against those of the predicates that are for its kind. */
export function buildFilter(
  kind: KindRef<KubeObject>,
  all: readonly Predicate[],
  log: Logger,
): (event: ObjectEvent) => boolean {
  const predicates = all.filter((each) => formatKind(each.kind) === formatKind(kind));
  if (predicates.length === 0) return () => true;
  const needsCopy = predicates.some((each) => !readOnly.has(each));
  return (event) => {
    const copy = needsCopy ? clone(event) : event;
    try {
      return predicates.every((each) => each.test(copy));
    } catch (err) {
      log.error({ err }, `A predicate threw on ${describeObject(event.object)}, so the event passes`);
      return true;
    }
  };
}
