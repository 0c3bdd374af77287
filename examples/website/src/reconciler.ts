import { Reconciler, type ConditionInput, type Context, type Result } from 'keelson';
import { ConfigMap, Deployment, Service } from 'keelson/kinds';
import { Website } from './api.js';
import { pageOf, serverOf, serviceOf } from './dependents.js';

export class WebsiteReconciler extends Reconciler<Website> {
  readonly kind = Website;
  override readonly dryRunSafe = true;
  // Watched and cached: when one of these changes or goes, its Website is reconciled again.
  override readonly owns = [ConfigMap, Deployment, Service];

  async reconcile(site: Website, { own, setStatus, setCondition }: Context<Website>): Promise<Result> {
    // Only a condition's last value is written, so these show only if a line below throws.
    setCondition({ type: 'Applied', status: 'False', reason: 'Applying' });
    setCondition({ type: 'Ready', status: 'Unknown', reason: 'Applying' });

    await own(pageOf(site));
    const server = await own(serverOf(site));
    const service = await own(serviceOf(site));

    setStatus({
      observedGeneration: site.metadata.generation,
      readyReplicas: server.status?.readyReplicas ?? 0,
      url: `http://${service.metadata.name}.${service.metadata.namespace}.svc`,
    });
    setCondition({ type: 'Applied', status: 'True', reason: 'Applied' });
    setCondition(readinessOf(server, site.spec.replicas));
  }
}

function readinessOf({ metadata, status = {} }: Deployment, wanted: number): ConditionInput {
  const { observedGeneration, replicas = 0, updatedReplicas = 0, readyReplicas = 0 } = status;
  const message = `${readyReplicas} of ${wanted} replicas are ready.`;

  // Until the rollout ends, ready pods may be those of an earlier spec.
  if (observedGeneration !== metadata.generation || updatedReplicas < replicas) {
    return { type: 'Ready', status: 'False', reason: 'RollingOut', message };
  }
  return readyReplicas < wanted
    ? { type: 'Ready', status: 'False', reason: 'ReplicasNotReady', message }
    : { type: 'Ready', status: 'True', reason: 'Serving', message };
}
