import { findBinaries } from '@keelson/control-plane';

/** A `before` hook. It skips the suite where the binaries are envtest's, which lack kube-controller-manager. */
export async function needsControllerManager(this: Mocha.Context): Promise<void> {
  this.timeout(600_000);
  if (!(await findBinaries()).controllerManager) this.skip();
}
