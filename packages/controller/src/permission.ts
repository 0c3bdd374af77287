import { assertKind, type KindRef, type KubeObject } from '@keelson/resource';

/** The usual verbs. Others, such as `approve` or `bind`, are allowed too. */
export type PermissionVerb =
  'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection' | (string & {});

/** Narrows or widens what `allow` grants. */
export interface AllowOptions {
  /** Default: the main endpoint. */
  subResource?: string | undefined;
  /** Default: every object. */
  names?: readonly string[] | undefined;
  /** Where it is granted. Default: where the cache holds the kind, which is everywhere unless it is limited by name. */
  namespaces?: readonly string[] | 'all' | undefined;
}

/** One RBAC rule that a reconciler needs. */
export interface Permission extends AllowOptions {
  readonly kind: KindRef<KubeObject>;
  readonly verbs: readonly string[];
}

/**
 * Declares a request that the reconciler's other fields do not imply, for the generated RBAC.
 *
 * @example
 * override readonly permissions = [allow(Pod, ['create'], { subResource: 'eviction' })];
 */
export function allow(
  kind: KindRef<KubeObject>,
  verbs: readonly PermissionVerb[],
  options: AllowOptions = {},
): Permission {
  assertKind(kind);
  const { namespaces = 'all' } = options;
  const isName = (name: unknown): boolean => typeof name === 'string' && /^[a-z0-9-]{1,63}$/.test(name);
  if (
    namespaces !== 'all' &&
    !(Array.isArray(namespaces) && namespaces.length > 0 && namespaces.every(isName))
  ) {
    throw new TypeError(
      `Cannot allow ${kind.kind} in the namespaces ${JSON.stringify(namespaces)}. Give a list of one or more names, or 'all'.`,
    );
  }
  if (namespaces !== 'all' && kind.scope === 'Cluster')
    throw new TypeError(
      `Cannot allow ${kind.kind} in some namespaces, as it is cluster-scoped. Leave them out.`,
    );
  return { ...options, kind, verbs };
}
