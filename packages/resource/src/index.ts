export { conditionsSchema } from './conditions-schema.js';
export { findCondition, isConditionTrue, withCondition, withoutCondition } from './conditions.js';
export type { Condition, ConditionInput, ConditionStatus } from './conditions.js';
export { convertSchema } from './crd/convert.js';
export { toCrd } from './crd/to-crd.js';
export { fromCrd } from './from-crd/from-crd.js';
export { toZod } from './from-crd/to-zod.js';
export { withoutDescriptions } from './from-crd/without-descriptions.js';
export { clone, getField, isEqual, isJsonObject, setField, type JsonObject } from './json.js';
export { assertKind, defineKind, formatKind, groupOf, isSameGroupKind } from './kind.js';
export type { Kind, KindRef, ObjectOf } from './kind.js';
export { microTime } from './micro-time.js';
export { formatKey, parseKey } from './object.js';
export type {
  Draft,
  ObjectForms,
  KubeObject,
  ManagedFieldsEntry,
  NamespacedMeta,
  ObjectKey,
  ObjectMeta,
  OwnerReference,
  Stored,
  StoredMeta,
  StoredObject,
  Without,
} from './object.js';
export { pluralOf } from './plural.js';
export type { CustomDraft, CustomObject, Resource, ResourceVersion } from './resource-types.js';
export { defineResource, hasSubresource, isFromCrd, isResource, versionsOf } from './resource.js';
export { embedded } from './schema/embedded.js';
export { atomic, listMap, listSet } from './schema/lists.js';
export { celRule, immutable } from './schema/rules.js';
export { durationSchema, intOrStringSchema, quantitySchema } from './schema/scalars.js';
export { strategicMerge, type Override } from './schema/strategic-merge.js';
export type { PrinterColumn } from './version-options.js';
export { formatPath } from './validate.js';
export { convertObject, needsConversion } from './versions/convert-object.js';
export { withoutKeptFields } from './versions/kept/annotations.js';
export type { ConversionInput, ConversionOutput, Converters } from './versions/converters.js';
export { defineVersions } from './versions/define-versions.js';
export { formatFields, parseFields, type FieldRequirement, type FieldSelection } from './selectors/fields.js';
export { impliesLabels, matchesLabels } from './selectors/label-matching.js';
export { formatLabels } from './selectors/label-syntax.js';
export { parseLabels, type LabelSelection } from './selectors/labels.js';
export type { Requirement } from './selectors/requirement.js';
export { index, matchesIndex, type Index, type IndexQuery } from './object-index.js';
export { controllerOf, describeObject, isControlledBy, isOwnedByUid, OwnershipError } from './owner.js';
export { withOwner, withoutOwner } from './owner.js';
export type { KindOptions } from './kind.js';
export type { OwnerOptions } from './owner.js';
export type { ResourceOptions } from './resource-options.js';
export type { CelRuleOptions, ImmutableOptions } from './schema/rules.js';
export type { ScaleOptions, VersionOptions } from './version-options.js';
export type { VersionsOptions } from './versions/define-versions.js';
export { isBuiltInGroup } from './built-in-groups.js';
export { createMemory, type Memory } from './memory.js';
export type { PathStep } from './validate.js';
export { anyKind, anywhere, isAnyKind, isAnywhere } from './anywhere.js';
export * from './owner-mark.js';
export { isOptional, optional } from './optional.js';
export { computeReadiness, type Readiness } from './readiness/readiness.js';
export { matchesSelector } from './selectors/matches-selector.js';
export { checksum } from './values/checksum.js';
export { formatDuration, parseDuration } from './values/duration.js';
export { compareQuantities, formatQuantity, parseQuantity, sumQuantities } from './values/quantity.js';
export { shortenName } from './values/shorten-name.js';
export { findBreakingChanges, findDroppedFields } from './compatibility/compare-crds.js';
export type { BreakingChange } from './compatibility/checks.js';
export { formatRepeatedChange, groupRepeatedChanges, type RepeatedChange } from './compatibility/report.js';
export { findCostlyRules } from './crd/cel-cost.js';
export { findEmbeddedType, guessEmbeddedType } from './schema/find-embedded-type.js';
