import { isEqual } from '@keelson/resource';
import type { Credentials, RestConfig } from './rest-config.js';

const lifetime = 60_000;

export interface Loaded {
  credentials: Credentials;
  /** By `Date.now()`, which unlike the monotonic clock goes on while a machine sleeps. */
  expires?: number | undefined;
}

/** Loads credentials once a minute, when they expire and after a 401, once for all waiting requests. */
export function cacheCredentials(
  load: (isRejected: boolean) => Promise<Loaded>,
): Pick<RestConfig, 'credentials' | 'renew'> {
  let current: Credentials | undefined;
  let latest: Promise<Credentials> | undefined;
  let isLoading = false;
  let freshUntil = 0;

  const reload = async (isRejected: boolean): Promise<Credentials> => {
    isLoading = true;
    freshUntil = 0;
    try {
      const { credentials, expires = Infinity } = await load(isRejected);
      freshUntil = Math.min(expires, Date.now() + lifetime);
      // A new object after a 401, even an equal one, tells later 401s that theirs has been dealt with.
      if (current && !isRejected && isEqual(current, credentials)) return current;
      const tls = current && isEqual(current.tls, credentials.tls) ? current.tls : credentials.tls;
      return (current = { ...credentials, tls });
    } finally {
      isLoading = false;
    }
  };
  const credentials = (): Promise<Credentials> =>
    latest && (isLoading || Date.now() < freshUntil) ? latest : (latest = reload(false));

  return {
    credentials,
    renew: async (rejected) => {
      while (isLoading) await latest;
      if (rejected === current) latest = reload(true);
      return !isEqual(rejected, await credentials());
    },
  };
}
