// The built-in kinds whose readiness does not show in a Ready condition. The reasons are those of kstatus.
import { findCondition, isConditionTrue } from '../conditions.js';
import type {
  CustomResourceDefinition,
  DaemonSet,
  Deployment,
  Job,
  PersistentVolumeClaim,
  Pod,
  ReplicaSet,
  Service,
  StatefulSet,
} from '../kinds/index.js';
import { failed, inProgress, type Finding } from './finding.js';

/** Gives nothing for an object that is ready. */
type Rule<T> = (object: T) => Finding | undefined;

function needPods(
  reason: string,
  state: string,
  count: number | undefined,
  wanted: number,
): Finding | undefined {
  return (count ?? 0) < wanted ? inProgress(reason, `${count ?? 0} of ${wanted} pods ${state}`) : undefined;
}

function checkExtraPods(count = 0, wanted: number): Finding | undefined {
  return count > wanted ? inProgress('ExtraPods', `it has ${count} pods, and wants ${wanted}`) : undefined;
}

const checkDeployment: Rule<Deployment> = ({ spec, status = {} }) => {
  const { replicas = 1, progressDeadlineSeconds = 2 ** 31 - 1 } = spec;
  const { reason, message } = findCondition({ status }, 'Progressing') ?? {};
  if (reason === 'ProgressDeadlineExceeded') return failed(reason, message ?? 'its rollout has timed out');
  // Without a deadline, the controller sets no Progressing condition.
  const isRolledOut = reason === 'NewReplicaSetAvailable' || progressDeadlineSeconds === 2 ** 31 - 1;
  return (
    needPods('LessReplicas', 'exist', status.replicas, replicas) ??
    needPods('LessUpdated', 'are updated', status.updatedReplicas, replicas) ??
    checkExtraPods(status.replicas, replicas) ??
    needPods('LessAvailable', 'are available', status.availableReplicas, status.updatedReplicas ?? 0) ??
    needPods('LessReady', 'are ready', status.readyReplicas, replicas) ??
    (isRolledOut ? undefined : inProgress('ReplicaSetNotAvailable', 'its rollout has not ended')) ??
    (isConditionTrue({ status }, 'Available')
      ? undefined
      : inProgress('DeploymentNotAvailable', 'it is not available'))
  );
};

const checkStatefulSet: Rule<StatefulSet> = ({ spec: { replicas = 1, updateStrategy }, status }) => {
  if (updateStrategy?.type === 'OnDelete') return undefined;
  const partition = updateStrategy?.rollingUpdate?.partition;
  const scaling =
    needPods('LessReplicas', 'exist', status?.replicas, replicas) ??
    needPods('LessReady', 'are ready', status?.readyReplicas, replicas) ??
    checkExtraPods(status?.replicas, replicas);
  if (scaling) return scaling;
  if (partition !== undefined)
    return needPods('PartitionRollout', 'are updated', status?.updatedReplicas, replicas - partition);
  if (status?.currentRevision !== status?.updateRevision)
    return inProgress('RevisionMismatch', 'its rollout has not ended');
  return needPods('LessCurrent', 'are current', status?.currentReplicas, replicas);
};

const checkDaemonSet: Rule<DaemonSet> = ({ status }) => {
  if (status?.observedGeneration === undefined)
    return inProgress('NoObservedGeneration', 'its controller has yet to see it');
  const wanted = status.desiredNumberScheduled;
  return (
    needPods('LessCurrent', 'are scheduled', status.currentNumberScheduled, wanted) ??
    needPods('LessUpdated', 'are updated', status.updatedNumberScheduled, wanted) ??
    needPods('LessAvailable', 'are available', status.numberAvailable, wanted) ??
    needPods('LessReady', 'are ready', status.numberReady, wanted)
  );
};

const checkReplicaSet: Rule<ReplicaSet> = ({ spec: { replicas = 1 }, status }) =>
  needPods('LessAvailable', 'are available', status?.availableReplicas, replicas) ??
  checkExtraPods(status?.replicas, replicas);

/** kstatus calls a Job current as soon as it has started. Whoever waits for a Job waits for its end. */
const checkJob: Rule<Job> = (job) => {
  if (isConditionTrue(job, 'Complete')) return undefined;
  if (isConditionTrue(job, 'Failed'))
    return failed('JobFailed', findCondition(job, 'Failed')?.message ?? 'it has failed');
  return job.status?.startTime
    ? inProgress('JobRunning', 'it has not ended')
    : inProgress('JobNotStarted', 'it has not started');
};

const checkPod: Rule<Pod> = (pod) => {
  const { phase = 'Pending', containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const crashing = [...initContainerStatuses, ...containerStatuses].find(
    ({ state }) => state?.waiting?.reason === 'CrashLoopBackOff',
  );
  if (phase === 'Succeeded' || isConditionTrue(pod, 'Ready')) return undefined;
  if (phase === 'Failed') return failed('PodFailed', 'it has failed');
  if (crashing) return failed('ContainerCrashLooping', `its container ${crashing.name} keeps crashing`);
  return inProgress('PodNotReady', `it is ${phase}, and not ready`);
};

const checkClaim: Rule<PersistentVolumeClaim> = ({ status }) =>
  status?.phase === 'Bound'
    ? undefined
    : inProgress('NotBound', `it is ${status?.phase ?? 'Pending'}, and not bound`);

const checkService: Rule<Service> = ({ spec }) =>
  spec.type === 'LoadBalancer' && !spec.clusterIP
    ? inProgress('NoIPAssigned', 'it has no cluster IP')
    : undefined;

const checkCrd: Rule<CustomResourceDefinition> = (crd) => {
  const names = findCondition(crd, 'NamesAccepted');
  if (names?.status === 'False')
    return failed(names.reason ?? 'NamesRefused', names.message ?? 'its names are taken');
  return isConditionTrue(crd, 'Established') ? undefined : inProgress('Installing', 'it is not established');
};

/** By kind and group. */
export const builtInRules = new Map<string, Rule<never>>([
  ['Deployment.apps', checkDeployment],
  ['StatefulSet.apps', checkStatefulSet],
  ['DaemonSet.apps', checkDaemonSet],
  ['ReplicaSet.apps', checkReplicaSet],
  ['Job.batch', checkJob],
  ['Pod.', checkPod],
  ['PersistentVolumeClaim.', checkClaim],
  ['Service.', checkService],
  ['CustomResourceDefinition.apiextensions.k8s.io', checkCrd],
]);
