export { withGuard } from './api/ambient-guard.js';
export { ApiClient } from './api/api-client.js';
export { findUnsafeNumber, toApplyBody } from './api/bodies.js';
export { getConnection, type Client } from './api/client.js';
export { foldStringData } from './api/fold-string-data.js';
export type * from './api/options.js';
export { objectTarget, sendWrite, type ClientSettings } from './api/requests.js';
export type * from './api/sub-resources.js';
export type * from './backend.js';
export { connect } from './connect.js';
export * from './helpers/create-or-update.js';
export type { Mutate } from './helpers/mutate.js';
export { isStale, retryOnConflict, retryWhile, type RetryOptions } from './helpers/retry-on-conflict.js';
export type { CreateOrUpdateOptions, CreateOrUpdateResult } from './helpers/upsert.js';
export {
  openConnection,
  type Connection,
  type ConnectionHooks,
  type ConnectOptions,
} from './open-connection.js';
export * from './patch/diff-patches.js';
export { jsonDiff } from './patch/json-diff.js';
export type { Patch } from './patch/patch.js';
export * from './patch/raw-patches.js';
export { compose } from './request-chain.js';
export { kindNotFound } from './rest/discovery.js';
export { listSecretValues } from './rest/secrets.js';
export { describeTarget, type Target } from './rest/target.js';
export { currentVersion, informerFlow, listAndWatch, type ReflectorEvent } from './watch/reflector.js';
export { isNewer, isOrdered, isSameVersion } from './watch/resource-version.js';
export type { WatchEvent } from './watch/watch-objects.js';
export * from './helpers/discover.js';
export * from './pod-streams/exec.js';
export { portForward } from './pod-streams/port-forward.js';
export { mergeDiff } from './patch/merge-diff.js';
export { jsonPatchType, mergePatchType } from './patch/patch.js';

// What a client's calls take and throw, and how they are logged and traced.
export {
  addAdvice,
  ApiError,
  ConnectionError,
  DroppedFieldsError,
  DryRunError,
  EvictionBlockedError,
  isAlreadyExists,
  isBadRequest,
  isConflict,
  isEvictionBlocked,
  isExpired,
  isFieldManagerConflict,
  isForbidden,
  isInvalid,
  isNotFound,
  isTooManyRequests,
  isUnauthorized,
  KindNotFoundError,
  neverThrowing,
  SubResourceNotFoundError,
  traceWork,
  untraced,
  type FailureStatus,
  type Impersonation,
  type KubeConfigLike,
  type KubeconfigOptions,
  type Logger,
  type OutgoingRequest,
  type RequestMiddleware,
  type TraceFields,
} from '@keelson/transport';
