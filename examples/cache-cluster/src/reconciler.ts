import { allow, computeReadiness, exec, KindNotFoundError } from 'keelson';
import { optional, Reconciler, watch } from 'keelson';
import type { Client, Context, Readiness } from 'keelson';
import { ConfigMap, Job, PersistentVolumeClaim, Pod, PodDisruptionBudget } from 'keelson/kinds';
import { Secret, Service, StatefulSet } from 'keelson/kinds';
import { CacheCluster, pauseAnnotation } from './api.js';
import { growClaims } from './claims.js';
import * as dependents from './dependents.js';

export class CacheClusterReconciler extends Reconciler<CacheCluster> {
  readonly kind = CacheCluster;
  override readonly dryRunSafe = true;
  override readonly owns = [
    Secret,
    ConfigMap,
    Service,
    PodDisruptionBudget,
    Job,
    StatefulSet,
    optional(dependents.ServiceMonitor),
  ];
  override readonly watches = [
    watch(PersistentVolumeClaim, ({ metadata: { namespace, annotations } }) => {
      const name = annotations?.[dependents.ownerAnnotation];
      return name ? [{ namespace, name }] : [];
    }),
  ];
  override readonly permissions = [
    allow(PersistentVolumeClaim, ['patch']),
    allow(Pod, ['get']),
    allow(Pod, ['get', 'create'], { subResource: 'exec' }),
  ];
  // A rollout changes the StatefulSet's status many times in a row.
  override readonly debounce = 20;

  async reconcile(cluster: CacheCluster, context: Context<CacheCluster>): Promise<void> {
    const { client, own, prune, setStatus, setCondition, removeCondition } = context;
    const { namespace, generation, annotations } = cluster.metadata;
    // `observedGeneration` stays behind, so that a change during the pause reads as not yet done.
    if (annotations?.[pauseAnnotation] === 'true') {
      setCondition({ type: 'Paused', status: 'True', reason: 'Annotated' });
      return;
    }
    removeCondition('Paused');
    setStatus({ observedGeneration: generation });
    report(context, {
      status: 'InProgress',
      reason: 'Applying',
      message: 'The last attempt failed. See the log',
    });

    await own(dependents.buildPassword(cluster), { once: true });
    await own(dependents.buildConfig(cluster));
    await own(dependents.buildService(cluster));
    await own(dependents.buildBudget(cluster));
    await own(dependents.buildMonitor(cluster)).catch((error: unknown) => {
      if (!(error instanceof KindNotFoundError)) throw error;
    });

    const name = dependents.getName(cluster);
    const before = await client.find(StatefulSet, { namespace, name });
    const running = before?.metadata.annotations?.[dependents.imageAnnotation] ?? cluster.spec.image;
    // With no ready pod there is nothing for the Job to check.
    const needsJob =
      running !== cluster.spec.image && cluster.spec.replicas > 0 && Boolean(before?.status?.readyReplicas);
    const job = needsJob
      ? computeReadiness(await own(dependents.buildUpgradeJob(cluster, running)))
      : undefined;
    const image = !job || job.status === 'Current' ? cluster.spec.image : running;
    for (let ordinal = cluster.spec.replicas; ordinal < (before?.spec.replicas ?? 0); ordinal++)
      await saveData(client, namespace, `${name}-${ordinal}`);

    // The templates are immutable, so each claim is grown by itself.
    const set = await own(dependents.buildStatefulSet(cluster, image), {
      createOnly: ['spec.volumeClaimTemplates'],
    });
    setStatus({ replicas: set.status?.replicas ?? 0, selector: `${dependents.clusterLabel}=${name}` });
    await prune();

    const { storage, resizing } = await growClaims(client, cluster);
    setStatus({ storage });
    report(context, job && job.status !== 'Current' ? job : (resizing ?? computeReadiness(set)));
  }
}

/** kstatus reads `Reconciling` and `Stalled`, and most people read `Ready`. */
function report(
  { setCondition, removeCondition }: Context<CacheCluster>,
  { status, reason, message }: Readiness,
): void {
  setCondition({ type: 'Ready', status: status === 'Current' ? 'True' : 'False', reason, message });
  for (const type of ['Reconciling', 'Stalled']) removeCondition(type);
  if (status !== 'Current')
    setCondition({ type: status === 'Failed' ? 'Stalled' : 'Reconciling', status: 'True', reason, message });
}

/** After a crash this runs again, so the command has to be safe to repeat. */
async function saveData(client: Client, namespace: string, name: string): Promise<void> {
  const pod = await client.find(Pod, { namespace, name });
  if (pod?.status?.phase !== 'Running') return;
  const { exitCode, stderr } = await exec(client, pod.metadata, ['valkey-cli', '-e', 'save'], {
    container: 'cache',
  });
  if (exitCode !== 0) throw new Error(`Pod ${name} could not save its data, so it is kept: ${stderr}`);
}
