import { allow, isForbidden, isNotFound, KindNotFoundError, mergePatch, Reconciler } from 'keelson';
import { SubResourceNotFoundError, TerminalError } from 'keelson';
import type { Context, KindRef, KubeObject, Permission, Result } from 'keelson';
import { ScheduledScaler } from './api.js';
import { positionAt, type Position } from './schedule.js';

/** Targets are not watched, so one that cannot be scaled is tried again after this long. */
const retryDelay = 30_000;

export class ScheduledScalerReconciler extends Reconciler<ScheduledScaler> {
  readonly kind = ScheduledScaler;
  override readonly dryRunSafe = true;
  override readonly permissions: Permission[];

  /** `kinds` only gives the RBAC: the code below is the same for every kind. */
  constructor(kinds: readonly KindRef<KubeObject>[]) {
    super();
    this.permissions = kinds.map((kind) => allow(kind, ['patch'], { subResource: 'scale' }));
  }

  async reconcile(
    scaler: ScheduledScaler,
    { client, clock, setStatus, setCondition }: Context<ScheduledScaler>,
  ): Promise<Result> {
    const { metadata, spec, status } = scaler;
    const now = clock.now();
    let position: Position;
    try {
      position = positionAt(spec, now);
    } catch (error) {
      const { message } = error as Error;
      setCondition({ type: 'Scaled', status: 'False', reason: 'InvalidSchedule', message });
      throw new TerminalError(message);
    }
    const { replicas, since, until } = position;
    const lastStepTime = new Date(since).toISOString();

    // Each step is taken once, so a change by hand lasts until the next.
    if (status?.lastStepTime !== lastStepTime || status.observedGeneration !== metadata.generation) {
      const { apiVersion, kind, name } = spec.target;
      const target = { apiVersion, kind, metadata: { namespace: metadata.namespace, name } };
      try {
        await client.subResource('scale').patch(target, mergePatch({ spec: { replicas } }));
      } catch (error) {
        const reason = reasonOf(error);
        const { message } = error as Error;
        setCondition({ type: 'Scaled', status: 'False', reason: reason ?? 'RequestFailed', message });
        if (!reason) throw error;
        return { requeueAfter: Math.min(retryDelay, until - now) };
      }
      // Only after the work, or a crash here would skip the step.
      setStatus({ observedGeneration: metadata.generation, lastStepTime, replicas });
    }
    setCondition({ type: 'Scaled', status: 'True', reason: 'OnSchedule' });
    return { requeueAfter: until - now };
  }
}

/** The server answers 404 for the first three. The client tells them apart. */
function reasonOf(error: unknown): string | undefined {
  if (error instanceof KindNotFoundError) return 'UnknownKind';
  if (error instanceof SubResourceNotFoundError) return 'NotScalable';
  if (isNotFound(error)) return 'TargetNotFound';
  return isForbidden(error) ? 'Forbidden' : undefined;
}
