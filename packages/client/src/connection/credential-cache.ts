import { isEqual } from '@keelson/resource';
import type { Cluster, Credentials } from './cluster.js';

const lifetime = 60_000;

/** Loads credentials once a minute and after a 401, once for all waiting requests. */
export function cacheCredentials(
  load: () => Credentials | Promise<Credentials>,
): Pick<Cluster, 'credentials' | 'renew'> {
  let current: Credentials | undefined;
  let loading: Promise<Credentials> | undefined;
  let expires = 0;

  const reload = (): Promise<Credentials> =>
    (loading ??= Promise.resolve()
      .then(load)
      .then((loaded) => {
        expires = performance.now() + lifetime;
        current = current && isEqual(current.tls, loaded.tls) ? { ...loaded, tls: current.tls } : loaded;
        return current;
      })
      .finally(() => (loading = undefined)));

  return {
    credentials: () => (current && performance.now() < expires ? Promise.resolve(current) : reload()),
    renew: async (rejected) => !isEqual(rejected, rejected === current ? await reload() : current),
  };
}
