import { findCondition } from 'keelson';
import { ConfigMap, Deployment, Pod, Service } from 'keelson/kinds';
import type { TestEnvironment } from 'keelson/testing';
import { Website } from '../../examples/website/src/api.js';
import { PretendRollout } from './pretend-rollout.js';

const key = { namespace: 'default', name: 'hello' };

/** Each line that it prints is read back from the server, and a missing object ends the tour with an error. */
export async function giveTour(env: TestEnvironment, workloads: boolean): Promise<void> {
  const { client } = env;

  async function step(title: string, action: () => Promise<unknown>): Promise<void> {
    console.log(`\n${title}`);
    await action();
    await env.settled({ timeout: 60_000 });
  }

  async function showReadiness(expected: 'True' | 'False'): Promise<void> {
    const ready = findCondition(await client.get(Website, key), 'Ready');
    if (ready?.status !== expected) throw new Error(`Expected Ready=${expected}: ${JSON.stringify(ready)}`);
    console.log(`   Website/${key.name} has Ready=${ready.status}: ${ready.message}`);
  }

  async function showPods(): Promise<void> {
    for (const { metadata, spec, status } of await client.list(Pod, { namespace: key.namespace })) {
      console.log(
        `   Pod/${metadata.name} is ${String(status?.phase)} on the simulated ${String(spec.nodeName)}`,
      );
    }
  }

  await step('1. Create a Website with 2 replicas', () =>
    client.create(Website.make({ metadata: key, spec: { html: '<h1>Hello</h1>', replicas: 2 } })),
  );
  const service = await client.get(Service, key);
  for (const { kind, metadata } of [
    await client.get(ConfigMap, key),
    await client.get(Deployment, key),
    service,
  ]) {
    console.log(`   ${kind}/${metadata.name} was created, uid ${metadata.uid}`);
  }
  if (workloads) {
    await showPods();
    await showReadiness('True');
    const [first] = await client.list(Pod, { namespace: key.namespace });
    if (!first) throw new Error('Expected the Deployment to have pods.');
    await step('2. Fail one of its pods', () => env.nodes.failPod(first));
    await showPods();
  } else {
    await showReadiness('False');
    await step('2. Report its pods as ready (no kube-controller-manager is installed to make any)', () =>
      env.run(new PretendRollout()),
    );
  }
  await showReadiness('True');

  await step('3. Delete its Service', () => client.delete(service));
  const { metadata } = await client.get(Service, key);
  console.log(`   Service/${metadata.name} is back, uid ${metadata.uid}`);
}
