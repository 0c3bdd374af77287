import { clone, getField, isJsonObject, setField, type JsonObject } from '../json.js';
import type { EmbeddedTypes } from '../kinds/generated/shapes.js';
import { assertShape, findShape } from './find-shape.js';

/** A `T` of which any field, at any depth, may be left out. */
export type Override<T> = T extends readonly (infer Item)[]
  ? Override<Item>[]
  : T extends object
    ? { [Name in keyof T]?: Override<T[Name]> }
    : T;

const handlers = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];

/** For each type, whether a field is one of those of which the server takes only one. */
const unions: Record<string, ((field: string) => boolean) | undefined> = {
  Volume: (field) => field !== 'name',
  EnvVar: (field) => field !== 'name',
  EnvVarSource: () => true,
  PodResourceClaim: (field) => field !== 'name',
  Probe: (field) => handlers.includes(field),
  LifecycleHandler: (field) => handlers.includes(field),
};

/**
 * Lays an override over a value of a built-in type, as a strategic merge patch would. Containers, `env`, volumes
 * and the like merge by their keys, and new items go last. Any other list is replaced, and `null` removes a field.
 *
 * @example
 * const template = strategicMerge('PodTemplateSpec', ourTemplate, cluster.spec.podTemplate);
 */
export function strategicMerge<Name extends keyof EmbeddedTypes>(
  name: Name,
  base: EmbeddedTypes[Name],
  override: Override<EmbeddedTypes[Name]> | undefined,
): EmbeddedTypes[Name] {
  assertShape('merge', name);
  return mergeObject(name, clone(base), clone(override ?? {})) as unknown as EmbeddedTypes[Name];
}

/** Types whose other fields are the settings of one value of `type`. */
const discriminated =
  /^(SeccompProfile|AppArmorProfile|DeploymentStrategy|(StatefulSet|DaemonSet)UpdateStrategy)$/;

/** Both values are private copies. */
function mergeObject(type: string, base: unknown, override: JsonObject): JsonObject {
  const changesType =
    discriminated.test(type) &&
    override.type &&
    override.type !== (getField(base, 'type') ?? 'RollingUpdate');
  const shape = findShape(type);
  const isMember = unions[type];
  const isGiven = (field: string): boolean => (getField(override, field) ?? undefined) !== undefined;
  // A user who sets one member means it in place of the other, and a CRD gives no way to write the `null` for that.
  const changesMember = isMember && Object.keys(override).some((field) => isMember(field) && isGiven(field));
  const merged = Object.fromEntries(
    Object.entries(isJsonObject(base) && !changesType ? base : {}).filter(
      ([field]) =>
        getField(override, field) !== null && !(changesMember && isMember(field) && !isGiven(field)),
    ),
  );
  for (const [field, value] of Object.entries(override).filter(([field]) => isGiven(field))) {
    if (shape && field.startsWith('$'))
      throw new TypeError(`Cannot merge a ${type}: the directive ${field} is not supported. Leave it out.`);
    const fieldType = getField(shape?.fields, field) as string | undefined;
    const keys = getField(shape?.keys, field) as string[] | undefined;
    const before = getField(merged, field);
    let after = value;
    if (isJsonObject(value)) after = mergeObject(fieldType ?? '', before, value);
    else if (Array.isArray(value) && keys)
      after = mergeList(fieldType?.slice(0, -2) ?? '', keys, before, value);
    setField(merged, field, after);
  }
  return merged;
}

/** Without keys, the list is a set. */
function mergeList(type: string, keys: string[], base: unknown, override: unknown[]): unknown[] {
  const items = (base ?? []) as unknown[];
  if (keys.length === 0) return [...new Set([...items, ...override])];
  const identify = (item: unknown): string =>
    JSON.stringify(keys.map((key) => getField(item, key) ?? findShape(type)?.defaults?.[key]));
  // Of `env` entries with one name the last counts, so that is the one to change.
  const positions = new Map(items.map((item, position) => [identify(item), position]));
  for (const item of override) {
    const id = identify(item);
    if (!isJsonObject(item) || (JSON.parse(id) as unknown[]).includes(null))
      throw new TypeError(`Cannot merge a ${type} that has no ${keys.join(' or ')}. Say which one is meant.`);
    const position = positions.get(id) ?? items.length;
    positions.set(id, position);
    items[position] = mergeObject(type, items[position], item);
  }
  return items;
}
