import type {
  CustomResourceDefinition,
  CustomResourceDefinitionVersion,
  JSONSchemaProps,
} from '../kinds/index.js';
import type { Resource } from '../resource-types.js';
import { needsConversion } from '../versions/convert-object.js';

/** Each field that a schema keeps, with its type. Validation and descriptions may differ between versions. */
function fieldsOf(schema: JSONSchemaProps | undefined, path: string): string[] {
  if (!schema) return [];
  const { type = 'any', properties = {}, items, additionalProperties } = schema;
  const isOpen = schema['x-kubernetes-preserve-unknown-fields'];
  const element: unknown = items ?? additionalProperties;
  return [
    `${path} (${isOpen ? 'open ' : ''}${type})`,
    ...Object.entries(properties).flatMap(([name, field]) => fieldsOf(field, `${path}.${name}`)),
    ...(typeof element === 'object' ? fieldsOf(element as JSONSchemaProps, `${path}[*]`) : []),
  ];
}

/** Without converters the server changes only `apiVersion`, and prunes what the other version lacks. */
function assertSameFields(kind: string, ...pair: CustomResourceDefinitionVersion[]): void {
  const fields = pair.map(({ schema }) => fieldsOf(schema?.openAPIV3Schema, ''));
  for (const [position, { name }] of pair.entries()) {
    const extra = fields[position]?.find((field) => !fields[1 - position]?.includes(field));
    if (extra === undefined) continue;
    const [hub, spoke] = pair.map((version) => version.name);
    throw new TypeError(
      `${kind} ${spoke} is not the same as ${hub}: only ${name} has ${extra}. Give { toHub, fromHub } in place of "same".`,
    );
  }
}

/**
 * The CRD's `conversion`, if it needs one. Until the Service is replaced, a request that needs converting fails
 * with its name. No strategy at all would make the server prune the other version's fields.
 */
export function conversionOf(
  resource: Resource,
  versions: CustomResourceDefinitionVersion[],
): Pick<CustomResourceDefinition['spec'], 'conversion'> {
  const [hub, ...spokes] = versions;
  for (const spoke of spokes) {
    const hasConverters = resource.versions.some(({ name, converters }) => name === spoke.name && converters);
    if (hub && !hasConverters) assertSameFields(resource.kind, hub, spoke);
  }
  if (!needsConversion(resource)) return {};
  const service = { namespace: 'kube-system', name: 'no-conversion-webhook-is-configured', path: '/convert' };
  return {
    conversion: {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { service } },
    },
  };
}
