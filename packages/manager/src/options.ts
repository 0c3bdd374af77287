import { assertCacheOptions, type CacheOptions } from '@keelson/cache';
import { assertDuration, type ConnectOptions } from '@keelson/client';
import { parseBindAddress } from './http/bind-address.js';

export interface ManagerOptions extends ConnectOptions {
  cache?: CacheOptions | undefined;
  /** Where `/metrics` is served, such as `':8080'` or `'127.0.0.1:0'`. Default: `'0'`, which is nowhere. */
  metricsBindAddress?: string | undefined;
  /** Where `/healthz` and `/readyz` are served, such as `':8081'`. Default: `'0'`, which is nowhere. */
  healthProbeBindAddress?: string | undefined;
  /** How long a stop waits for running work before it aborts it, in milliseconds. Default: 30 s. */
  shutdownGracePeriod?: number | undefined;
}

export function assertManagerOptions(options: ManagerOptions): void {
  assertCacheOptions(options.cache ?? {});
  assertDuration('shutdownGracePeriod', options.shutdownGracePeriod);
  parseBindAddress('metricsBindAddress', options.metricsBindAddress);
  parseBindAddress('healthProbeBindAddress', options.healthProbeBindAddress);
}
