import type { Client } from '@keelson/client';
import { Reconciler, watch, type Context, type Result } from '@keelson/controller';
import { findCondition } from '@keelson/resource';
import { Node, Pod } from '@keelson/resource/kinds';
import { ignoreNotFound } from '../ignore-not-found.js';
import { chooseNode, hasEnded } from './placement.js';
import { readiness, running, withConditions } from './pod-status.js';

/** Binds and starts pods as the scheduler and a kubelet would, without running anything. */
export class PodRunner extends Reconciler<Pod> {
  readonly kind = Pod;
  override readonly name = 'simulated-nodes';
  override readonly watches = [
    watch(Node, async ({ metadata }, { client }) => {
      const pods = await client.list(Pod);
      return pods
        .filter(({ spec }) => !spec.nodeName || spec.nodeName === metadata.name)
        .map((pod) => pod.metadata);
    }),
  ];
  /** Pods on any other node are left alone. */
  readonly nodeNames = new Set<string>();
  #addresses = 0;

  async reconcile(pod: Pod, { client }: Context): Promise<Result> {
    const { nodeName } = pod.spec;
    if (!nodeName) await this.#schedule(pod, client).catch(ignoreNotFound);
    else if (this.nodeNames.has(nodeName)) await this.#run(pod, client).catch(ignoreNotFound);
  }

  async #schedule(pod: Pod, client: Client): Promise<void> {
    const { schedulingGates = [], schedulerName } = pod.spec;
    if (schedulingGates.length > 0 || schedulerName !== 'default-scheduler') return;
    const nodes = (await client.list(Node)).filter(({ metadata }) => this.nodeNames.has(metadata.name));
    const node = chooseNode(pod, nodes, await client.list(Pod));
    if (node) {
      await client.subResource('binding').create(pod, { target: { kind: 'Node', name: node.metadata.name } });
    } else if (findCondition(pod, 'PodScheduled')?.reason !== 'Unschedulable') {
      const message = `0/${nodes.length} simulated nodes are available: check cordons, taints and nodeSelector.`;
      const refusal = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message };
      await client.status().update({ ...pod, status: withConditions(pod, [refusal]) });
    }
  }

  async #run(pod: Pod, client: Client): Promise<void> {
    if (pod.status?.phase === 'Pending') {
      await client.status().update({ ...pod, status: running(pod, this.#nextAddress()) });
    } else if (pod.spec.readinessGates && !hasEnded(pod)) {
      const ready = readiness(pod);
      if (ready.status === findCondition(pod, 'Ready')?.status) return;
      await client.status().update({ ...pod, status: withConditions(pod, [ready]) });
    }
  }

  /** From the range set aside for benchmarks, so that an operator that dials a pod reaches no real host. */
  #nextAddress(): string {
    const count = ++this.#addresses;
    return `198.18.${(count >> 8) & 255}.${count & 255}`;
  }
}
