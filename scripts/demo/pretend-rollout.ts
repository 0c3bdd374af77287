import { Reconciler, type Context, type Result } from 'keelson';
import { Deployment } from 'keelson/kinds';

/** Reports every Deployment as rolled out, where there is no kube-controller-manager to make its pods. */
export class PretendRollout extends Reconciler<Deployment> {
  readonly kind = Deployment;
  override readonly name = 'pretend-rollout';

  async reconcile(deployment: Deployment, { client }: Context): Promise<Result> {
    const replicas = deployment.spec.replicas ?? 1;
    const counts = {
      replicas,
      updatedReplicas: replicas,
      readyReplicas: replicas,
      availableReplicas: replicas,
    };
    await client
      .status()
      .apply({ ...deployment, status: { observedGeneration: deployment.metadata.generation, ...counts } });
  }
}
