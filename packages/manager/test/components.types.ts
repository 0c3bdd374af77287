// Checked by the compiler, never run.
import { Pod } from '@keelson/resource/kinds';
import { MutatingWebhook, ValidatingWebhook } from '@keelson/webhook';
import type { Manager } from '../src/index.js';

declare const manager: Manager;

class PodValidator extends ValidatingWebhook<Pod> {
  readonly kind = Pod;
}
manager.add(new PodValidator());

class UnnamedEvictionValidator extends ValidatingWebhook<Pod, 'eviction'> {
  readonly kind = Pod;
}
// @ts-expect-error -- it would be given pods, typed as evictions
manager.add(new UnnamedEvictionValidator());

class EvictionValidator extends UnnamedEvictionValidator {
  override readonly subResource = 'eviction';
}
manager.add(new EvictionValidator());

class UnnamedStatusMutator extends MutatingWebhook<Pod, 'status'> {
  readonly kind = Pod;
  mutate = () => undefined;
}
// @ts-expect-error -- it would never see a write to the status
manager.add(new UnnamedStatusMutator());

class StatusMutator extends UnnamedStatusMutator {
  override readonly subResource = 'status';
}
manager.add(new StatusMutator());

export class UntypedEvictionValidator extends ValidatingWebhook<Pod> {
  readonly kind = Pod;
  // @ts-expect-error -- it would be given evictions, typed as pods
  override readonly subResource = 'eviction';
}

class UnnamedStatusValidator extends ValidatingWebhook<Pod, 'status'> {
  readonly kind = Pod;
}
// @ts-expect-error -- it would never see a write to the status
manager.add(new UnnamedStatusValidator());
