import type { Client } from '@keelson/client';
import { Reconciler, watch, type Context, type Result } from '@keelson/controller';
import { Namespace, Node, Pod } from '@keelson/resource/kinds';
import { ignoreNotFound } from '../ignore-not-found.js';
import { hasEnded } from './placement.js';
import { ended } from './pod-status.js';

/** What a shell reports for a process that SIGTERM ended. */
const terminatedExitCode = 143;

/** `reconcile` never sees an object that is being deleted, so the work hangs on one that cannot be. */
const anchor = { name: 'default' };

/** Finishes the pods that are terminating on a simulated node, or whose node has gone. */
export class PodReaper extends Reconciler<Namespace> {
  readonly kind = Namespace;
  override readonly name = 'simulated-shutdowns';
  override readonly watches = [
    watch(Pod, ({ metadata }) => (metadata.deletionTimestamp ? [anchor] : [])),
    watch(Node, () => [anchor]),
  ];
  readonly #nodeNames: ReadonlySet<string>;

  constructor(nodeNames: ReadonlySet<string>) {
    super();
    this.#nodeNames = nodeNames;
  }

  async reconcile({ metadata }: Namespace, { client }: Context): Promise<Result> {
    if (metadata.name !== anchor.name) return;
    for (const pod of await client.list(Pod)) {
      const name = pod.spec.nodeName ?? '';
      if (!this.#nodeNames.has(name)) continue;
      if (!pod.metadata.deletionTimestamp && (await client.find(Node, { name }))) continue;
      await finish(pod, client).catch(ignoreNotFound);
    }
  }
}

async function finish(pod: Pod, client: Client): Promise<void> {
  // The Job controller counts a pod only once it has ended.
  if (!hasEnded(pod)) await client.status().update({ ...pod, status: ended(pod, terminatedExitCode) });
  if (pod.metadata.deletionGracePeriodSeconds !== 0) await client.delete(pod, { gracePeriodSeconds: 0 });
}
