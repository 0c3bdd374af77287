export { CacheBarrier } from './cache-barrier.js';
export { assertCacheOptions, type Cache, type CacheHandle, type CacheOptions } from './cache.js';
export { Cluster } from './cluster.js';
export type { FieldManager, FieldManagers } from './field-managers.js';
export { findLag } from './find-lag.js';
export type { Informer, InformerEvent, InformerState } from './informer.js';
export type { KindCache } from './kind-cache.js';
export { isPartial, scope, type KindScope, type ScopeOptions } from './scope.js';
export type { ObjectEvent } from './store.js';
