export { assertCacheOptions, Cache, type CacheHold, type CacheOptions } from './cache.js';
export type { Informer, InformerEvent, InformerState } from './informer.js';
export type { KindCache } from './kind-cache.js';
export { isPartial, scope, type KindScope } from './scope.js';
export { isSameVersion, type ObjectEvent } from './store.js';
export { findLag, recheck, untilStarted } from './sync.js';
export type { FieldManager, FieldManagers } from './field-managers.js';
