import type { Node, Pod } from '@keelson/resource/kinds';

type Taint = NonNullable<Node['spec']['taints']>[number];

const cordon: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** The node with the fewest pods among those that take this one. */
export function chooseNode(pod: Pod, nodes: Node[], pods: Pod[]): Node | undefined {
  const load = ({ metadata }: Node): number =>
    pods.filter((other) => other.spec.nodeName === metadata.name && isActive(other)).length;
  return nodes.filter((node) => takes(node, pod)).sort((a, b) => load(a) - load(b))[0];
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function isActive(pod: Pod): boolean {
  return !hasEnded(pod) && !pod.metadata.deletionTimestamp;
}

function takes({ metadata, spec }: Node, pod: Pod): boolean {
  const taints = [...(spec.taints ?? []), ...(spec.unschedulable ? [cordon] : [])];
  return (
    Object.entries(pod.spec.nodeSelector ?? {}).every(([key, value]) => metadata.labels?.[key] === value) &&
    taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod, taint))
  );
}

function tolerates({ spec }: Pod, taint: Taint): boolean {
  return (spec.tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}
