import { isConditionTrue } from '@keelson/resource';
import type { Pod } from '@keelson/resource/kinds';

type PodStatus = NonNullable<Pod['status']>;
type PodCondition = NonNullable<PodStatus['conditions']>[number];
type ContainerStatus = NonNullable<PodStatus['containerStatuses']>[number];
type Container = Pod['spec']['containers'][number];

/** What a kubelet reports once every container has started. */
export function running(pod: Pod, podIP: string): PodStatus {
  const startedAt = new Date().toISOString();
  const up = (container: Container): ContainerStatus => ({
    ...identify(container),
    ready: true,
    started: true,
    state: { running: { startedAt } },
  });
  const initialised = (container: Container): ContainerStatus =>
    container.restartPolicy === 'Always' ? up(container) : { ...exited(container, 0), ready: true };
  return {
    ...withConditions(pod, [
      ...['PodScheduled', 'Initialized', 'ContainersReady'].map((type) => ({ type, status: 'True' })),
      readiness(pod),
    ]),
    phase: 'Running',
    startTime: startedAt,
    podIP,
    podIPs: [{ ip: podIP }],
    initContainerStatuses: pod.spec.initContainers?.map(initialised),
    containerStatuses: pod.spec.containers.map(up),
  };
}

export function ended(pod: Pod, exitCode: number): PodStatus {
  const reason = exitCode === 0 ? 'PodCompleted' : 'PodFailed';
  return {
    ...withConditions(
      pod,
      ['ContainersReady', 'Ready'].map((type) => ({ type, status: 'False', reason })),
    ),
    phase: exitCode === 0 ? 'Succeeded' : 'Failed',
    initContainerStatuses: pod.spec.initContainers?.map((container) => exited(container, 0)),
    containerStatuses: pod.spec.containers.map((container) => exited(container, exitCode)),
  };
}

export function readiness(pod: Pod): PodCondition {
  const gates = pod.spec.readinessGates ?? [];
  return gates.every(({ conditionType }) => isConditionTrue(pod, conditionType))
    ? { type: 'Ready', status: 'True' }
    : { type: 'Ready', status: 'False', reason: 'ReadinessGatesNotReady' };
}

export function withConditions(pod: Pod, changes: PodCondition[]): PodStatus {
  const lastTransitionTime = new Date().toISOString();
  const kept = pod.status?.conditions?.filter(({ type }) => !changes.some((change) => change.type === type));
  const changed = changes.map((change) => ({ ...change, lastTransitionTime }));
  return { ...pod.status, conditions: [...(kept ?? []), ...changed] };
}

function exited(container: Container, exitCode: number): ContainerStatus {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  const terminated = { exitCode, reason, finishedAt: new Date().toISOString() };
  return { ...identify(container), ready: false, started: false, state: { terminated } };
}

function identify({ name, image = '', resources }: Container): Omit<ContainerStatus, 'ready'> {
  // Without `resources`, the server refuses to resize the container.
  return { name, image, imageID: '', restartCount: 0, resources };
}
