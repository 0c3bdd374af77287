import {
  ApiError,
  controllerOf,
  index,
  isConflict,
  isEvictionBlocked,
  isNotFound,
  type Context,
} from 'keelson';
import { Pod } from 'keelson/kinds';

export const byNode = index(Pod, (pod) => [pod.spec.nodeName]);

/** A DaemonSet's pod or a static one would come straight back, and one that has ended runs nothing. */
export function mustLeave(pod: Pod): boolean {
  const isStatic = pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  const hasEnded = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  return !isStatic && !hasEnded && controllerOf(pod)?.kind !== 'DaemonSet';
}

/** Resolves to what is in the way, if anything is. */
export async function evict(
  pod: Pod,
  force: boolean,
  { client, log }: Context,
): Promise<'DisruptionBudget' | 'NoController' | 'Refused' | undefined> {
  if (pod.metadata.deletionTimestamp) return undefined;
  if (!force && !controllerOf(pod)) return 'NoController';
  try {
    await client.subResource('eviction').create(pod);
    return undefined;
  } catch (error) {
    if (isEvictionBlocked(error)) return 'DisruptionBudget';
    // It is gone, or its name has passed to another pod.
    if (isNotFound(error) || isConflict(error)) return undefined;
    if (!(error instanceof ApiError)) throw error;
    // As for a pod under two budgets, which must not hold up the others.
    log.warn(error.message);
    return 'Refused';
  }
}
