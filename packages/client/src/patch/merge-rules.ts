import { formatKind } from '@keelson/resource';

/** How the server merges one field in a strategic merge patch. */
export interface FieldRule {
  /** The list is merged, by `mergeKey` if it has one and else as a set. */
  merge?: boolean;
  mergeKey?: string | undefined;
  /** The object is replaced whole. */
  replace?: boolean;
  /** The object, or each entry of the list, is a union whose other members must go. */
  retainKeys?: boolean;
  /** For what is inside the object, or inside each entry. */
  fields?: MergeRules | undefined;
}

/** By field name. A field without a rule behaves as in a JSON merge patch. */
export type MergeRules = Map<string, FieldRule>;

/** Stands for every key of a map. */
export const anyField = '*';

interface Schema {
  $ref?: string;
  allOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  'x-kubernetes-patch-strategy'?: string;
  'x-kubernetes-patch-merge-key'?: string;
  'x-kubernetes-group-version-kind'?: { group: string; version: string; kind: string }[];
}

export interface OpenApiDocument {
  components?: { schemas?: Record<string, Schema> };
}

/** Boils a document of a megabyte or so down to the rules of each kind, keyed by `formatKind`. */
export function readMergeRules(document: OpenApiDocument): Map<string, MergeRules> {
  const schemas = document.components?.schemas ?? {};
  const visited = new Map<Schema, MergeRules>();
  const unfinished = new Set<MergeRules>();

  const readRules = (schema: Schema): MergeRules => {
    const reference = schema.$ref?.split('/').pop();
    const inner = reference ? schemas[reference] : (schema.allOf?.[0] ?? schema.items);
    if (inner) return readRules(inner);
    const known = visited.get(schema);
    if (known) return known;

    const rules: MergeRules = new Map();
    visited.set(schema, rules);
    unfinished.add(rules);
    for (const [name, field] of listFields(schema)) {
      const strategies = field['x-kubernetes-patch-strategy']?.split(',') ?? [];
      // Nothing is merged inside a list that is replaced.
      if (field.items && !strategies.includes('merge')) continue;
      const fields = readRules(field);
      // A schema that holds itself may yet gain rules.
      const hasRules = fields.size > 0 || unfinished.has(fields);
      if (strategies.length === 0 && !hasRules) continue;
      rules.set(name, {
        merge: strategies.includes('merge'),
        mergeKey: field['x-kubernetes-patch-merge-key'],
        replace: strategies.includes('replace'),
        retainKeys: strategies.includes('retainKeys'),
        fields: hasRules ? fields : undefined,
      });
    }
    unfinished.delete(rules);
    return rules;
  };

  const kinds = new Map<string, MergeRules>();
  for (const schema of Object.values(schemas)) {
    for (const { group, version, kind } of schema['x-kubernetes-group-version-kind'] ?? []) {
      kinds.set(formatKind({ apiVersion: group ? `${group}/${version}` : version, kind }), readRules(schema));
    }
  }
  return kinds;
}

function listFields({ properties = {}, additionalProperties }: Schema): [string, Schema][] {
  return typeof additionalProperties === 'object'
    ? [[anyField, additionalProperties]]
    : Object.entries(properties);
}
