import type { Client } from '@keelson/client';
import {
  describeObject,
  isConditionTrue,
  isOwnedByUid,
  matchesLabels,
  parseLabels,
  type StoredObject,
} from '@keelson/resource';
import { Deployment, Job, Pod, PodDisruptionBudget, ReplicaSet, StatefulSet } from '@keelson/resource/kinds';
import { hasEnded, isActive } from './placement.js';

type Observed = StoredObject & { status?: { observedGeneration?: number } };

/** The real controllers do not say when they are idle, so this looks for a status that trails the facts. */
export async function findTrailing(client: Client): Promise<{ lines: string[]; versions: string }> {
  const lists = await Promise.all([
    client.list(Pod),
    client.list(Deployment),
    client.list(ReplicaSet),
    client.list(StatefulSet),
    client.list(Job),
    client.list(PodDisruptionBudget),
  ]);
  const [pods, deployments, replicaSets, statefulSets, jobs, budgets] = lists;
  const trailing = [
    ...deployments.filter((each) => isUnseen(each) || deploymentTrails(each, ownedBy(each, replicaSets))),
    ...replicaSets.filter((each) => isUnseen(each) || replicaSetTrails(each, ownedBy(each, pods))),
    ...statefulSets.filter((each) => isUnseen(each) || statefulSetTrails(each, ownedBy(each, pods))),
    ...jobs.filter((each) => jobTrails(each, ownedBy(each, pods))),
    ...budgets.filter((each) => isUnseen(each) || budgetTrails(each, pods)),
  ];
  return {
    lines: trailing
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map((object) => `the controller of ${describeObject(object)} has not caught up`),
    versions: lists.flatMap((list) => list.map(({ metadata }) => metadata.resourceVersion)).join(),
  };
}

function isUnseen({ metadata, status }: Observed): boolean {
  return status?.observedGeneration !== metadata.generation;
}

function deploymentTrails({ status }: Deployment, sets: ReplicaSet[]): boolean {
  return (['replicas', 'readyReplicas', 'availableReplicas'] as const).some(
    (count) => (status?.[count] ?? 0) !== sets.reduce((sum, set) => sum + (set.status?.[count] ?? 0), 0),
  );
}

function replicaSetTrails({ spec, status }: ReplicaSet, pods: Pod[]): boolean {
  const isRefused = status?.conditions?.some(({ type }) => type === 'ReplicaFailure');
  const active = pods.filter(isActive).length;
  if (!isRefused && active !== spec.replicas) return true;
  return status?.replicas !== active || (status.readyReplicas ?? 0) !== countReady(pods);
}

function statefulSetTrails({ status }: StatefulSet, pods: Pod[]): boolean {
  return status?.replicas !== pods.length || (status.readyReplicas ?? 0) !== countReady(pods);
}

function jobTrails({ spec, status = {} }: Job, pods: Pod[]): boolean {
  if ((spec.managedBy ?? 'kubernetes.io/job-controller') !== 'kubernetes.io/job-controller') return false;
  const holds = (type: string): boolean => isConditionTrue({ status }, type);
  if (holds('Complete') || holds('Failed')) return false;
  const { succeeded = [], failed = [] } = status.uncountedTerminatedPods ?? {};
  return (
    (spec.suspend ? !holds('Suspended') : !status.startTime || holds('Suspended')) ||
    holds('SuccessCriteriaMet') ||
    holds('FailureTarget') ||
    succeeded.length + failed.length > 0 ||
    pods.some(
      (pod) => hasEnded(pod) && pod.metadata.finalizers?.includes('batch.kubernetes.io/job-tracking'),
    ) ||
    (status.active ?? 0) !== pods.filter(isActive).length ||
    (status.ready ?? 0) !== countReady(pods)
  );
}

function budgetTrails({ metadata, spec, status }: PodDisruptionBudget, pods: Pod[]): boolean {
  if (!spec.selector || !status?.expectedPods) return false;
  const selector = parseLabels(spec.selector);
  const covered = pods.filter(
    (pod) =>
      pod.metadata.namespace === metadata.namespace &&
      matchesLabels(selector, pod.metadata.labels) &&
      !status.disruptedPods?.[pod.metadata.name],
  );
  return status.currentHealthy !== countReady(covered);
}

function ownedBy<T extends StoredObject>(owner: StoredObject, objects: T[]): T[] {
  return objects.filter((object) => isOwnedByUid(object, owner.metadata.uid));
}

function countReady(pods: Pod[]): number {
  return pods.filter((pod) => isActive(pod) && isConditionTrue(pod, 'Ready')).length;
}
