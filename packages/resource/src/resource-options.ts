import type { $ZodType } from 'zod/v4/core';
import type { Scope } from './kind.js';

/** What `defineResource` takes. */
export interface ResourceOptions<
  Group extends string = string,
  Version extends string = string,
  Name extends string = string,
  S extends Scope = Scope,
  Spec extends $ZodType | undefined = $ZodType | undefined,
  Status extends $ZodType | undefined = $ZodType | undefined,
> {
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
  /** An object schema. An object may leave `spec` out only if the schema accepts `{}`. */
  spec?: Spec;
  /** An object schema. Giving one turns the `/status` subresource on. */
  status?: Status;
}

const label = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const domain = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)+$/;

const matching =
  (pattern: RegExp) =>
  (value: unknown): boolean =>
    typeof value === 'string' && pattern.test(value);

const isSchema = (value: unknown): boolean => typeof value === 'object' && value !== null && '_zod' in value;

interface Rule {
  isValid: (value: unknown) => boolean;
  advice: string;
  optional?: true;
}

const rules: Record<keyof ResourceOptions, Rule> = {
  // The name of the list kind, four letters longer, must fit in 63.
  kind: {
    isValid: matching(/^[A-Z][A-Za-z0-9]{0,58}$/),
    advice: 'at most 59 letters and digits that start with a capital, such as "Website"',
  },
  group: { isValid: matching(domain), advice: 'a lower-case domain with a dot, such as "web.example.com"' },
  version: { isValid: matching(label), advice: 'a lower-case name such as "v1" or "v1alpha1"' },
  scope: { isValid: matching(/^(Namespaced|Cluster)$/), advice: '"Namespaced" or "Cluster"', optional: true },
  plural: { isValid: matching(label), advice: 'a lower-case name such as "websites"', optional: true },
  spec: { isValid: isSchema, advice: 'a zod 4 schema, such as z.object({ … })', optional: true },
  status: { isValid: isSchema, advice: 'a zod 4 schema, such as z.object({ … })', optional: true },
};

/** Refuses at once what the server would refuse, less clearly, when the CRD is installed. */
export function assertResourceOptions(options: ResourceOptions): void {
  const subject = rules.kind.isValid(options.kind) ? options.kind : 'a resource';
  for (const [name, { isValid, advice, optional }] of Object.entries(rules)) {
    const value = options[name as keyof ResourceOptions];
    if (isValid(value) || (optional && value === undefined)) continue;
    const shown = typeof value === 'string' ? ` ${JSON.stringify(value)}` : '';
    const problem = value === undefined ? 'missing' : 'invalid';
    throw new TypeError(`Cannot define ${subject}: the ${name}${shown} is ${problem}. Give ${advice}.`);
  }
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(rules, name));
  if (unknown !== undefined) {
    throw new TypeError(
      `Cannot define ${subject}: there is no option "${unknown}". The options are ${Object.keys(rules).join(', ')}.`,
    );
  }
}
