import { clone, getField } from './json.js';

/** Whether a condition holds. */
export type ConditionStatus = 'True' | 'False' | 'Unknown';

/** One aspect of an object's state, as `metav1.Condition`. */
export interface Condition {
  /** What the condition is about, in CamelCase, such as `Ready`. */
  type: string;
  status: ConditionStatus;
  /** The cause of the status, as one CamelCase word for programs. */
  reason: string;
  /** The cause of the status, for people. */
  message: string;
  /** When `status` last changed. */
  lastTransitionTime: string;
  /** The `metadata.generation` from which the condition was worked out. */
  observedGeneration?: number;
}

/** A condition as a controller states it. */
export interface ConditionInput {
  type: string;
  status: ConditionStatus;
  reason: string;
  /** Default: empty. Cut to 32,768 characters. */
  message?: string | undefined;
  /** Default: none, but `setCondition` fills in the object's generation. */
  observedGeneration?: number | undefined;
}

export const maxMessageLength = 32_768;

/** The server counts code points, and half of a surrogate pair would not survive the trip. */
function cutMessage(message: string): string {
  if (message.length <= maxMessageLength) return message;
  return Array.from(message.slice(0, 2 * maxMessageLength))
    .slice(0, maxMessageLength)
    .join('');
}

/**
 * Returns a copy of `conditions` with this one added, or put in the place of the one of its type.
 * `lastTransitionTime` moves only when `status` does.
 *
 * @example
 * const conditions = withCondition(site.status?.conditions, { type: 'Ready', status: 'True', reason: 'Serving' });
 */
export function withCondition(
  conditions: readonly Condition[] | undefined,
  condition: ConditionInput,
  now: Date = new Date(),
): Condition[] {
  const { type, status, reason, message = '', observedGeneration } = condition;
  const result = (conditions ?? []).map(clone);
  const previous = result.find((candidate) => candidate.type === type);
  const since = previous?.status === status ? previous.lastTransitionTime : undefined;
  const lastTransitionTime = since ?? now.toISOString().replace(/\.\d+Z$/, 'Z');
  const fields: Condition = { type, status, reason, message: cutMessage(message), lastTransitionTime };
  const next: Condition = previous ? Object.assign(previous, fields) : fields;
  if (observedGeneration === undefined) delete next.observedGeneration;
  else next.observedGeneration = observedGeneration;
  return previous ? result : [...result, next];
}

/** Returns a copy of `conditions` without the one of this type. */
export function withoutCondition<C extends { type: string } = Condition>(
  conditions: readonly C[] | undefined,
  type: string,
): C[] {
  return (conditions ?? []).filter((condition) => condition.type !== type).map(clone);
}

/** The type of an object's conditions, such as `PodCondition` for a Pod. */
export type ConditionOf<T> = T extends {
  status?: { conditions?: readonly (infer C)[] | undefined } | undefined;
}
  ? unknown extends C
    ? Condition
    : C
  : Condition;

/** Returns a copy of the condition of this type in `status.conditions`, of a custom or built-in object. */
export function findCondition<T extends object>(object: T, type: string): ConditionOf<T> | undefined {
  const conditions = getField(getField(object, 'status'), 'conditions');
  if (!Array.isArray(conditions)) return undefined;
  return clone((conditions as ConditionOf<T>[]).find((condition) => getField(condition, 'type') === type));
}

/** Whether the object has the condition with the status `True`, for whichever generation. */
export function isConditionTrue(object: object, type: string): boolean {
  return findCondition(object, type)?.status === 'True';
}
