import { Reconciler, type Context } from '@keelson/controller';
import { PersistentVolumeClaim } from '@keelson/resource/kinds';
import { ignoreNotFound } from '../ignore-not-found.js';

/** Reports each claim as bound, and as having the size that it asks for. No volume is made. */
export class ClaimBinder extends Reconciler<PersistentVolumeClaim> {
  readonly kind = PersistentVolumeClaim;
  override readonly name = 'simulated-volumes';

  async reconcile(claim: PersistentVolumeClaim, { client }: Context): Promise<void> {
    const { accessModes, resources } = claim.spec;
    const capacity = resources?.requests;
    if (claim.status?.phase === 'Bound' && claim.status.capacity?.storage === capacity?.storage) return;
    await client
      .status()
      .update({ ...claim, status: { ...claim.status, phase: 'Bound', accessModes, capacity } })
      .catch(ignoreNotFound);
  }
}
