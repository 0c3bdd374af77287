import { mergePatch, retryOnConflict, type Client } from '@keelson/client';
import type { ExecHandler } from '@keelson/control-plane';
import { formatKey, type ObjectKey } from '@keelson/resource';
import { Node, Pod } from '@keelson/resource/kinds';
import type { SimulatedNodes } from '../backends/backend.js';
import { eventually } from '../eventually.js';
import type { Kubelet } from './kubelet.js';
import { hasEnded } from './placement.js';
import { ended } from './pod-status.js';

type PodReference = ObjectKey | { metadata: ObjectKey };

export class Nodes implements SimulatedNodes {
  readonly #client: Client;
  readonly #names: Set<string>;
  readonly #kubelet: Kubelet;

  constructor(client: Client, names: Set<string>, kubelet: Kubelet) {
    this.#kubelet = kubelet;
    this.#client = client;
    this.#names = names;
  }

  async add(name: string, { labels }: { labels?: Record<string, string> } = {}): Promise<Node> {
    const capacity = { cpu: '64', memory: '256Gi', pods: '1000' };
    const ready = { type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() };
    const node = await this.#client.create(
      Node.make({
        metadata: {
          name,
          labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels },
        },
        status: {
          capacity,
          allocatable: capacity,
          conditions: [ready],
          addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
          daemonEndpoints: { kubeletEndpoint: { Port: this.#kubelet.port } },
        },
      }),
    );
    this.#names.add(name);
    // Admission taints each new node as not ready, for a controller that does not run here to undo.
    return this.#client.patch(node, mergePatch({ spec: { taints: [] } }));
  }

  onExec(handler: ExecHandler | undefined): void {
    this.#kubelet.handler = handler;
  }

  async failPod(pod: PodReference, { exitCode = 1 }: { exitCode?: number } = {}): Promise<void> {
    if (!Number.isInteger(exitCode) || exitCode < 1 || exitCode > 255) {
      throw new RangeError(`exitCode is ${exitCode}. Give a whole number from 1 to 255, or use completePod.`);
    }
    await this.#end('fail', pod, exitCode);
  }

  completePod(pod: PodReference): Promise<void> {
    return this.#end('complete', pod, 0);
  }

  async #end(verb: string, reference: PodReference, exitCode: number): Promise<void> {
    const key = 'metadata' in reference ? reference.metadata : reference;
    const refusal = (problem: string): Error => new Error(`Cannot ${verb} Pod ${formatKey(key)}: ${problem}`);
    await retryOnConflict(async () => {
      const pod = await eventually(async () => {
        const found = await this.#client.get(Pod, key);
        if (found.status?.phase !== 'Pending') return found;
        throw refusal('it is still Pending. Check that a simulated node takes it.');
      });
      if (hasEnded(pod)) throw refusal('it has ended already. Pick one that is Running.');
      await this.#client.status().update({ ...pod, status: ended(pod, exitCode) });
    });
  }
}
