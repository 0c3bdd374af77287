import type { $ZodType } from 'zod/v4/core';
import { isJsonObject } from './json.js';
import type { Scope } from './kind.js';
import { assertRules, listOf, matching, oneOf, type Rule } from './option-rules.js';
import type { PrinterColumn, ScaleOptions, VersionOptions } from './version-options.js';

/** What `defineResource` takes. */
export interface ResourceOptions<
  Group extends string = string,
  Version extends string = string,
  Name extends string = string,
  S extends Scope = Scope,
  Spec extends $ZodType | undefined = $ZodType | undefined,
  Status extends $ZodType | undefined = $ZodType | undefined,
> extends VersionOptions {
  /** A domain of yours, such as `web.example.com`. */
  group: Group;
  /** Such as `v1` or `v1alpha1`. */
  version: Version;
  /** In the singular and in CamelCase, such as `Website`. */
  kind: Name;
  /** Default: `'Namespaced'`. */
  scope?: S;
  /** The name in URLs and RBAC rules. Default: the lower-case English plural of `kind`. */
  plural?: string;
  /** Other names that kubectl takes, such as `['ws']`. */
  shortNames?: readonly string[];
  /** Groups of kinds that list this one, such as `['all']` for `kubectl get all`. */
  categories?: readonly string[];
  /** For the CRD's own metadata. */
  labels?: Readonly<Record<string, string>>;
  /** For the CRD's own metadata. */
  annotations?: Readonly<Record<string, string>>;
  /** An object schema. An object may leave `spec` out only if the schema accepts `{}`. */
  spec?: Spec;
  /** An object schema. Giving one turns the `/status` subresource on. */
  status?: Status;
}

const label = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const domain = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)+$/;

const isSchema = (value: unknown): boolean => typeof value === 'object' && value !== null && '_zod' in value;

const textMap: Rule = {
  isValid: (value) => isJsonObject(value) && Object.values(value).every((text) => typeof text === 'string'),
  advice: 'an object of strings',
  optional: true,
};

const isWarning = (value: unknown): boolean =>
  typeof value === 'string' && /^\P{C}+$/u.test(value) && new TextEncoder().encode(value).length <= 256;

const isPathIn = (sections: string): Rule['isValid'] =>
  matching(new RegExp(`^\\.(${sections})(\\.[^.[\\]]+)+$`));

const columnRules: Record<keyof PrinterColumn, Rule> = {
  name: { isValid: matching(/\S/), advice: 'a heading such as "Ready"' },
  type: oneOf('string', 'integer', 'number', 'boolean', 'date'),
  jsonPath: { isValid: matching(/^\./), advice: 'a path that starts with a dot, such as ".spec.replicas"' },
  description: { isValid: matching(/^/), advice: 'a string', optional: true },
  format: {
    ...oneOf('int32', 'int64', 'float', 'double', 'byte', 'date', 'date-time', 'password'),
    optional: true,
  },
  priority: { isValid: Number.isInteger, advice: '0, or 1 for a column of -o wide', optional: true },
};

const scaleRules: Record<keyof ScaleOptions, Rule> = {
  specReplicasPath: {
    isValid: isPathIn('spec'),
    advice: 'a path in spec with no brackets, such as ".spec.replicas"',
  },
  statusReplicasPath: {
    isValid: isPathIn('status'),
    advice: 'a path in status with no brackets, such as ".status.replicas"',
  },
  labelSelectorPath: {
    isValid: isPathIn('spec|status'),
    advice: 'a path with no brackets, such as ".status.selector"',
    optional: true,
  },
};

const rules: Record<keyof ResourceOptions, Rule> = {
  // The name of the list kind, four letters longer, must fit in 63.
  kind: {
    isValid: matching(/^[A-Z][A-Za-z0-9]{0,58}$/),
    advice: 'at most 59 letters and digits that start with a capital, such as "Website"',
  },
  group: { isValid: matching(domain), advice: 'a lower-case domain with a dot, such as "web.example.com"' },
  version: { isValid: matching(label), advice: 'a lower-case name such as "v1" or "v1alpha1"' },
  scope: { ...oneOf('Namespaced', 'Cluster'), optional: true },
  plural: { isValid: matching(label), advice: 'a lower-case name such as "websites"', optional: true },
  spec: { isValid: isSchema, advice: 'a zod 4 schema, such as z.object({ … })', optional: true },
  status: { isValid: isSchema, advice: 'a zod 4 schema, such as z.object({ … })', optional: true },
  shortNames: {
    isValid: listOf(matching(label)),
    advice: 'distinct lower-case names, such as ["ws"]',
    optional: true,
  },
  categories: {
    isValid: listOf(matching(label)),
    advice: 'distinct lower-case names, such as ["all"]',
    optional: true,
  },
  labels: textMap,
  annotations: textMap,
  printerColumns: {
    isValid: listOf(isJsonObject),
    advice: 'a list of { name, type, jsonPath }',
    optional: true,
    fields: columnRules,
  },
  selectableFields: {
    isValid: listOf(isPathIn('spec|status'), 8),
    advice: 'at most 8 distinct paths in spec or status with no brackets, such as [".spec.color"]',
    optional: true,
  },
  scale: {
    isValid: isJsonObject,
    advice: '{ specReplicasPath, statusReplicasPath }',
    optional: true,
    fields: scaleRules,
  },
  deprecated: {
    isValid: (value) => typeof value === 'boolean' || isWarning(value),
    advice: 'true, or a warning of one line and at most 256 bytes',
    optional: true,
  },
  served: { isValid: (value) => typeof value === 'boolean', advice: 'true or false', optional: true },
};

/** Refuses at once what the server would refuse, less clearly, when the CRD is installed. */
export function assertResourceOptions(options: ResourceOptions): void {
  const subject = rules.kind.isValid(options.kind) ? options.kind : 'a resource';
  assertRules(options, rules, subject);
}
