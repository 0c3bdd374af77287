import type { KubeObject } from '@keelson/resource';
import type { PolicyRule } from '@keelson/resource/kinds';
import type { Grant } from './grants.js';

/** A ServiceAccount, whose name the roles and bindings take by default. */
export interface Account {
  name: string;
  namespace: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string> | undefined;
}

const apiGroup = 'rbac.authorization.k8s.io';

/** A ClusterRole and a Role for each namespace, as far as there are grants, with their bindings. The order is stable. */
export function rbacObjects(grants: readonly Grant[], account: Account, name = account.name): KubeObject[] {
  const { labels, annotations } = account;
  const subjects = [{ kind: 'ServiceAccount', name: account.name, namespace: account.namespace }];
  const needed = grants.filter((grant) => !grants.some((other) => isWider(other, grant)));
  return groupBy(needed, ({ namespace }) => namespace ?? '').flatMap((granted) => {
    const { namespace } = granted[0];
    const [apiVersion, kind, metadata] = [
      `${apiGroup}/v1`,
      namespace ? 'Role' : 'ClusterRole',
      { name, namespace, labels, annotations },
    ];
    return [
      { apiVersion, kind, metadata, rules: toRules(granted) },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name }, subjects },
    ];
  });
}

function isWider(wide: Grant, narrow: Grant): boolean {
  const covers = (field: 'namespace' | 'name'): boolean =>
    wide[field] === undefined || wide[field] === narrow[field];
  const isSameAction =
    wide.group === narrow.group && wide.resource === narrow.resource && wide.verb === narrow.verb;
  return (
    isSameAction &&
    covers('namespace') &&
    covers('name') &&
    (wide.namespace !== narrow.namespace || wide.name !== narrow.name)
  );
}

function toRules(grants: Grant[]): PolicyRule[] {
  return groupBy(grants, ({ group, resource, name }) => JSON.stringify([group, resource, name ?? ''])).map(
    (same) => {
      const { group, resource, name } = same[0];
      const verbs = [...new Set(same.map(({ verb }) => verb))].sort();
      return {
        apiGroups: [group],
        resources: [resource],
        ...(name !== undefined && { resourceNames: [name] }),
        verbs,
      };
    },
  );
}

/** In the order of the keys. */
function groupBy<T>(items: readonly T[], getKey: (item: T) => string): [T, ...T[]][] {
  return [...new Set(items.map(getKey))]
    .sort()
    .map((key) => items.filter((item) => getKey(item) === key) as [T, ...T[]]);
}
