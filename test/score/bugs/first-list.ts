// Keelson's cache starts from a consistent read, so a stale-state bug needs an operator that reads as client-go's informers do.
import { CustomObjectsApi, KubeConfig } from '@kubernetes/client-node';
import { RetryError, type Client, type StoredObject } from 'keelson';
import { api } from '../parts.js';

/** A list at `resourceVersion=0`, once for each start. A server that is behind answers it with a past. */
export class FirstList {
  private done = false;

  /** Calls `act` with the object as that list shows it, if at all, and afterwards with the current one. */
  async read<T extends StoredObject>(
    current: T,
    client: Client,
    act: (seen: T | undefined) => Promise<void>,
  ): Promise<void> {
    if (this.done) return act(current);
    const custom = (await client.kubeConfig(KubeConfig)).makeApiClient(CustomObjectsApi);
    const { items } = (await custom.listNamespacedCustomObject({
      ...api,
      plural: `${current.kind.toLowerCase()}s`,
      namespace: current.metadata.namespace!,
      resourceVersion: '0',
    })) as { items: T[] };
    this.done = true;
    const seen = items.find(({ metadata }) => metadata.name === current.metadata.name);
    await act(seen);
    if (seen?.metadata.resourceVersion !== current.metadata.resourceVersion)
      throw new RetryError('The watch brought a newer version.', { after: 1 });
  }
}
