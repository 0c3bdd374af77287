import assert from 'node:assert/strict';
import { isConflict, isEvictionBlocked, isNotFound, isTooManyRequests, mergePatch } from '@keelson/client';
import { Pod, PodDisruptionBudget } from '@keelson/resource/kinds';
import { eventually } from '../../src/index.js';
import { client, namespace, useEnvironment } from './support/environment.js';
import { createNode, createPod, createReadyPod, labels } from './support/objects.js';

/** Writes the status that a disruption controller would, so that it does not matter whether one runs. */
async function requireOneOf(pods: number): Promise<void> {
  const spec = { minAvailable: 1, selector: { matchLabels: labels } };
  const budget = await client.create(PodDisruptionBudget.make({ metadata: { namespace, name: 'a' }, spec }));
  const counts = {
    expectedPods: pods,
    currentHealthy: pods,
    desiredHealthy: 1,
    disruptionsAllowed: pods - 1,
  };
  await client.status().patch(budget, mergePatch({ status: { observedGeneration: 1, ...counts } }));
}

const evict = (...given: Parameters<ReturnType<typeof eviction>['create']>) => eviction().create(...given);
const eviction = () => client.subResource('eviction');

describe('subresources: eviction', () => {
  useEnvironment();

  it('removes a pod that no budget covers, and then reports it as not found', async () => {
    const pod = await createReadyPod();
    assert.equal((await evict(pod)).status, 'Success');
    assert.equal(await client.find(Pod, pod.metadata), undefined);
    await assert.rejects(evict(pod), isNotFound);
  });

  it('is allowed until the budget is spent, and then blocked', async () => {
    const [first, second] = [await createReadyPod('a'), await createReadyPod('b')];
    await requireOneOf(2);
    // A live controller may not have seen both pods yet.
    await eventually(() => evict(first));

    for (const dryRun of [false, true]) {
      await assert.rejects(
        evict(second, {}, { dryRun }),
        (error) => isEvictionBlocked(error) && !isTooManyRequests(error),
      );
    }
    assert.deepEqual(await client.list(Pod, { namespace }), [second]);
  });

  it('leaves the pod on a dry run', async () => {
    const pod = await createReadyPod();
    assert.equal((await evict(pod, {}, { dryRun: true })).status, 'Success');
    await evict(pod, { deleteOptions: { dryRun: ['All'] } });
    await client
      .dryRun()
      .subResource('eviction')
      .create(pod, { deleteOptions: { gracePeriodSeconds: 0 } });
    assert.deepEqual(await client.get(Pod, pod.metadata), pod);
  });

  it('passes deleteOptions on', async () => {
    const [pod, node] = [await createPod(), await createNode()];
    await client.subResource('binding').create(pod, { target: { name: node.metadata.name } });
    await evict(pod, { deleteOptions: { gracePeriodSeconds: 77 } });
    assert.equal((await client.get(Pod, pod.metadata)).metadata.deletionGracePeriodSeconds, 77);
    await evict(pod, { deleteOptions: { gracePeriodSeconds: 0 } });
    assert.equal(await client.find(Pod, pod.metadata), undefined);
  });

  it('spares a successor of the same name', async () => {
    const gone = await createPod();
    await client.delete(gone);
    const successor = await createPod();
    const { resourceVersion } = successor.metadata;
    await assert.rejects(evict(gone), isConflict);
    await assert.rejects(evict(gone, { deleteOptions: { preconditions: { resourceVersion } } }), isConflict);
    assert.deepEqual(await client.get(Pod, gone.metadata), successor);
  });
});
