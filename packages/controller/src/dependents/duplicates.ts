// A create accepts repeated entries in some lists of a pod, but an apply refuses them.
import { getField, isEqual, isJsonObject, type JsonObject } from '@keelson/resource';

const containerLists = ['containers', 'initContainers', 'ephemeralContainers'];

/** Merges repeated entries in every pod spec within `value`, in place, without changing what the pod gets. */
export function mergeDuplicates(value: unknown, subject: string): void {
  if (typeof value !== 'object' || value === null) return;
  for (const child of Object.values(value)) mergeDuplicates(child, subject);
  if (!isJsonObject(value) || !containerLists.some((name) => Array.isArray(value[name]))) return;

  rewrite(value, 'imagePullSecrets', dropRepeats);
  rewrite(value, 'hostAliases', mergeHostAliases);
  for (const container of containerLists.flatMap((name) => value[name]).filter(isJsonObject)) {
    rewrite(container, 'env', (env) => keepLastVariables(env, subject));
    rewrite(container, 'ports', dropRepeats);
  }
}

function rewrite(parent: JsonObject, name: string, change: (list: JsonObject[]) => JsonObject[]): void {
  const list = parent[name];
  if (Array.isArray(list) && list.length > 1 && list.every(isJsonObject)) parent[name] = change(list);
}

function dropRepeats(list: JsonObject[]): JsonObject[] {
  return list.filter((item, position) => list.findIndex((other) => isEqual(item, other)) === position);
}

function mergeHostAliases(aliases: JsonObject[]): JsonObject[] {
  const byAddress = new Map<unknown, JsonObject>();
  for (const alias of aliases) {
    const first = byAddress.get(alias.ip);
    if (first) first.hostnames = [...new Set([first.hostnames ?? [], alias.hostnames ?? []].flat())];
    else byAddress.set(alias.ip, alias);
  }
  return [...byAddress.values()];
}

/**
 * The kubelet reads `env` in order, and the last value of a name wins. Up to that last entry, `$(NAME)`
 * means the earlier value, as in `PATH=$(PATH):/opt`, so the dropped value is written into those references.
 */
function keepLastVariables(env: JsonObject[], subject: string): JsonObject[] {
  const lastByName = new Map(env.map((variable) => [variable.name, variable]));
  if (lastByName.size === env.length || lastByName.has(undefined)) return env;

  const dropped = new Map<unknown, JsonObject>();
  const expand = (reference: string, name: string | undefined): string => {
    const variable = name === undefined ? undefined : dropped.get(name);
    if (!variable) return reference;
    if (!getField(variable, 'valueFrom')) return typeof variable.value === 'string' ? variable.value : '';
    throw new TypeError(
      `Cannot own ${subject}: its env has ${name ?? ''} twice, and ${reference} refers to the first, which has a valueFrom. An apply takes each name once, so rename the first.`,
    );
  };
  return env.filter((variable) => {
    // `$$` is an escaped dollar sign.
    if (typeof variable.value === 'string')
      variable.value = variable.value.replace(/\$\$|\$\(([^)]*)\)/g, expand);
    const isLast = lastByName.get(variable.name) === variable;
    if (isLast) dropped.delete(variable.name);
    else dropped.set(variable.name, variable);
    return isLast;
  });
}
