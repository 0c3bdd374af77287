import { mergePatch } from '@keelson/client';
import { Node, Pod, type PodSpec } from '@keelson/resource/kinds';
import { account, afterTest, client, namespace } from './environment.js';

export const labels = { app: 'test' };

/** No scheduler has this name, so no kubelet ever runs the pod or writes its status. */
export function idlePodSpec(): PodSpec {
  return {
    schedulerName: 'nobody',
    serviceAccountName: account.metadata.name,
    automountServiceAccountToken: false,
    containers: [{ name: 'app', image: 'example.invalid/app', resources: { requests: { cpu: '100m' } } }],
  };
}

export function createPod(name = 'a'): Promise<Pod> {
  return client.create(Pod.make({ metadata: { namespace, name, labels }, spec: idlePodSpec() }));
}

/** Writes the status that a kubelet would. */
export async function createReadyPod(name?: string): Promise<Pod> {
  const conditions = [{ type: 'Ready', status: 'True' }];
  return client
    .status()
    .patch(await createPod(name), mergePatch({ status: { phase: 'Running', conditions } }));
}

/** A node with no kubelet. A node controller leaves a new one's pods alone for most of a minute. */
export async function createNode(): Promise<Node> {
  const node = await client.create(
    Node.make({
      metadata: { generateName: 'test-' },
      spec: { unschedulable: true },
      status: { capacity: { cpu: '1' } },
    }),
  );
  afterTest(() => client.delete(node));
  return node;
}
