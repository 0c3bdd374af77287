// The server refuses a CRD if a rule could cost too much on the largest object that the schema allows.
// This follows its estimate for the rules that Keelson writes. Other rules are left to the server.
import type { JSONSchemaProps } from '../kinds/index.js';
import { rulesOf } from './cel.js';

const budget = 10_000_000;
const largestRequest = 3 * 1024 * 1024;

export interface CostlyRule {
  path: string;
  rule: string;
  /** How many times the budget it may cost. */
  factor: number;
  /** The paths at which a `.max()` would lower that. */
  unbounded: string[];
}

/** `count` is how often a value can occur in one object, as far as the lists and maps above it have bounds. */
export function* findCostlyRules(
  schema: JSONSchemaProps,
  path = '',
  above = { count: 1, unbounded: [] as string[] },
): Generator<CostlyRule> {
  const { type, properties = {}, maxItems, maxProperties, maxLength } = schema;
  const count =
    above.unbounded.length > 0 ? Math.floor(largestRequest / (measureSmallest(schema) + 1)) : above.count;
  const element = findElement(schema);
  const bound = maxItems ?? maxProperties ?? maxLength;
  const lacksBound = bound === undefined && (element !== undefined || (type === 'string' && !schema.enum));
  const unbounded = lacksBound ? [...above.unbounded, path] : above.unbounded;
  for (const { rule } of rulesOf(schema)) {
    const factor = (estimate(rule, schema) * count) / budget;
    if (factor > 1) yield { path, rule, factor, unbounded };
  }
  for (const [name, field] of Object.entries(properties))
    yield* findCostlyRules(field, path ? `${path}.${name}` : name, above);
  if (element)
    yield* findCostlyRules(element, `${path}[*]`, { count: above.count * (bound ?? 1), unbounded });
}

function findElement({ items, additionalProperties }: JSONSchemaProps): JSONSchemaProps | undefined {
  return items ?? (typeof additionalProperties === 'object' ? additionalProperties : undefined);
}

function estimate(rule: string, schema: JSONSchemaProps): number {
  if (rule === 'self == oldSelf') return 2 + Math.ceil(measureLargest(schema) / 10);
  // Each name, field and comparison costs 1, but for the field that `has` tests.
  const code = rule.replace(/"(?:\\.|[^"\\])*"|\b\d[\d.e+]*/g, '');
  const count = (pattern: RegExp): number => code.match(pattern)?.length ?? 0;
  const isPlain = /^(self|oldSelf|has\(|\.\w+(?![\w(])|[\s()!=<>&|-])*$/.test(code);
  return isPlain ? count(/(?<!\.)\b(self|oldSelf)\b|\.\w+|[!=<>]=?/g) - count(/has\(/g) : 0;
}

/** In bytes for a string, and in elements for a list or a map. */
function measureLargest(schema: JSONSchemaProps): number {
  const { type, format = '', maxLength, maxItems, maxProperties } = schema;
  const element = findElement(schema);
  const fitting = (overhead: number): number =>
    Math.floor((largestRequest - 2) / (measureSmallest(element ?? {}) + overhead));
  if (type === 'array') return maxItems ?? fitting(1);
  if (type === 'object') return element ? (maxProperties ?? fitting(6)) : 0;
  if (type !== 'string' && !schema['x-kubernetes-int-or-string']) return 0;
  if (['date', 'date-time', 'duration'].includes(format)) return format === 'date' ? 12 : 32;
  if (maxLength !== undefined) return format === 'byte' ? maxLength : maxLength * 4;
  return schema.enum
    ? Math.max(...schema.enum.map((value) => Buffer.byteLength(String(value))))
    : largestRequest - 2;
}

/** The length of the shortest JSON that the schema allows. */
function measureSmallest(schema: JSONSchemaProps): number {
  const { type, format = '', properties = {}, required = [] } = schema;
  if (type === 'boolean') return 4;
  if (type === 'string') return { date: 12, 'date-time': 21, duration: 3 }[format] ?? 2;
  if (type !== 'object' && type !== 'array') return 1;
  return Object.entries(properties)
    .filter(([name, field]) => required.includes(name) && field.default === undefined)
    .reduce((sum, [name, field]) => sum + name.length + measureSmallest(field) + 4, 2);
}
