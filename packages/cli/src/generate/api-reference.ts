import { findEmbeddedType, toCrd, type Resource } from '@keelson/resource';
import type { CustomResourceDefinitionVersion, JSONSchemaProps } from '@keelson/resource/kinds';
import { notice } from './yaml.js';

const bounds = {
  minimum: 'Minimum',
  maximum: 'Maximum',
  multipleOf: 'A multiple of',
  minLength: 'Minimum length',
  maxLength: 'Maximum length',
  minItems: 'Minimum items',
  maxItems: 'Maximum items',
  minProperties: 'Minimum keys',
  maxProperties: 'Maximum keys',
} as const;

/** A Markdown page with a table of the fields of each served version. */
export function renderApiReference(name: string, resources: readonly Resource[]): string {
  const sections = resources.flatMap((resource) => {
    const { group, scope, names, versions } = toCrd(resource).spec;
    const aliases = [names.plural, ...(names.shortNames ?? [])].map(code).join(', ');
    return versions
      .filter(({ served }) => served)
      .flatMap((version) => [
        `## ${names.kind} (${group}/${version.name})`,
        [
          scope === 'Cluster' ? 'Cluster-scoped.' : 'Namespaced.',
          `In kubectl: ${aliases}.`,
          ...describeVersion(version),
        ].join(' '),
        [
          '| Field | Type | Description |',
          '| --- | --- | --- |',
          ...listRows(version.schema?.openAPIV3Schema ?? {}, ''),
        ].join('\n'),
      ]);
  });
  return `${[`<!-- ${notice} -->`, `# API reference of ${name}`, ...sections].join('\n\n')}\n`;
}

function describeVersion({
  deprecated,
  deprecationWarning = '',
  subresources = {},
}: CustomResourceDefinitionVersion): string[] {
  const names = Object.keys(subresources);
  return [
    ...(names.length > 0 ? [`Subresources: ${names.map(code).join(', ')}.`] : []),
    ...(deprecated ? [`**Deprecated.** ${escape(deprecationWarning)}`.trim()] : []),
  ];
}

function* listRows(schema: JSONSchemaProps, path: string): Generator<string> {
  const element = findElement(schema);
  if (element) yield* listRows(element, `${path}[*]`);
  if (findBuiltInType(schema)) return;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (!path && ['apiVersion', 'kind', 'metadata'].includes(name)) continue;
    const fieldPath = path ? `${path}.${name}` : name;
    const notes = [...(schema.required?.includes(name) ? ['**Required.**'] : []), ...describeField(field)];
    yield `| ${code(fieldPath)} | ${describeType(field)} | ${notes.join(' ')} |`;
    yield* listRows(field, fieldPath);
  }
}

function findElement({ items, additionalProperties }: JSONSchemaProps): JSONSchemaProps | undefined {
  return items ?? (typeof additionalProperties === 'object' ? additionalProperties : undefined);
}

/** Kubernetes documents its own types. A flat object may look like one of them by chance, and is short anyway. */
function findBuiltInType(schema: JSONSchemaProps): string | undefined {
  const isNested = Object.values(schema.properties ?? {}).some(
    (field) => (findElement(field) ?? field).properties,
  );
  return isNested ? findEmbeddedType(schema) : undefined;
}

function describeType(schema: JSONSchemaProps): string {
  const {
    type = schema['x-kubernetes-int-or-string'] ? 'integer or string' : 'any',
    format,
    nullable,
  } = schema;
  const element = findElement(schema);
  const builtIn = findBuiltInType(schema);
  if (builtIn) return `Kubernetes' ${builtIn}`;
  const base = element ? `${type === 'array' ? 'list' : 'map'} of ${describeType(element)}` : type;
  return (
    base +
    (format && type === 'string' ? ` (${escape(format)})` : '') +
    (nullable && type !== 'any' ? ' or null' : '')
  );
}

function describeField(schema: JSONSchemaProps): string[] {
  const {
    description,
    pattern,
    'x-kubernetes-validations': rules = [],
    'x-kubernetes-list-map-keys': keys,
  } = schema;
  const json = (value: unknown): string => code(JSON.stringify(value));
  const element = findElement(schema);
  const ofElement = element && !element.properties ? describeField(element) : [];
  const describeBound = ([name, label]: [string, string]): string[] => {
    const value = schema[name as keyof typeof bounds];
    // The bounds of the integer types themselves tell the reader nothing.
    if (value === undefined || Math.abs(value) >= 2 ** 31 - 1) return [];
    const isExclusive =
      name === 'minimum' ? schema.exclusiveMinimum : name === 'maximum' && schema.exclusiveMaximum;
    return [`${label}: ${value}${isExclusive ? ', exclusive' : ''}.`];
  };
  return [
    description && escape(description),
    schema.default !== undefined && `Default: ${json(schema.default)}.`,
    schema.enum && `One of ${schema.enum.map(json).join(', ')}.`,
    ...Object.entries(bounds).flatMap(describeBound),
    pattern && `Matches ${code(pattern)}.`,
    keys && `Keyed by ${keys.map(code).join(', ')}.`,
    schema['x-kubernetes-list-type'] === 'set' && 'Without duplicates.',
    ...rules.map(
      ({ rule, message, fieldPath }) =>
        `Rule: ${fieldPath ? `${code(fieldPath.replace(/^\./, ''))} ` : ''}${message ? escape(message) : code(rule)}.`,
    ),
    ofElement.length > 0 && `Each value: ${ofElement.join(' ')}`,
  ].filter((note) => typeof note === 'string' && note !== '') as string[];
}

/** Text stays text in a table's cell: neither Markdown nor HTML. */
function escape(text: string): string {
  return text
    .trim()
    .replace(/[\\`*_[\]<>|&~$]/g, '\\$&')
    .replace(/\s*[\r\n]\s*/g, '<br>');
}

function code(text: string): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length));
  const [fence, space] = ['`'.repeat(longestRun + 1), longestRun > 0 ? ' ' : ''];
  return fence + space + text.replaceAll('|', '\\|').replace(/\s*[\r\n]\s*/g, ' ') + space + fence;
}
