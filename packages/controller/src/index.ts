export type { Assignment } from './assignment.js';
export type {
  BaseContext,
  Context,
  EventInput,
  OwnOptions,
  RuntimeContext,
  StatusContext,
} from './context.js';
export { Controller, type ControllerEnvironment } from './controller.js';
export { readDefinition } from './definition.js';
export type * from './inspection/reports.js';
export * from './managed-fields/field-set.js';
export { isApplied } from './managed-fields/is-applied.js';
export { findMergeSchema } from './managed-fields/merge-schema.js';
export { relabelEntries, transferFields } from './managed-fields/transfer.js';
export { ControllerMetrics } from './observers/metrics.js';
export { allow, type AllowOptions, type Permission } from './permission.js';
export type { RetryPolicy } from './queue/retry-policy.js';
export { Reconciler, RetryError, TerminalError, type Result } from './reconciler.js';
export { and, annotationsChanged, changed, generationChanged, hasLabels } from './sources/predicates.js';
export { buildFilter, labelsChanged, not, or, predicate, type Predicate } from './sources/predicates.js';
export { watch, type Watch, type WatchContext, type WatchOptions } from './sources/watch.js';
export { changedPaths, findDifferences } from './writes/changes.js';
export { patchMetadata } from './writes/locked-patch.js';
export { keepStoredValues, parseCreateOnly } from './dependents/create-only.js';
