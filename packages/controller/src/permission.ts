import { assertKind, type KindRef, type KubeObject } from '@keelson/resource';

/** The usual verbs. Others, such as `approve` or `bind`, are allowed too. */
export type PermissionVerb =
  'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection' | (string & {});

/** Narrows what `allow` grants. */
export interface AllowOptions {
  /** Default: the main endpoint. */
  subResource?: string | undefined;
  /** Default: every object. */
  names?: readonly string[] | undefined;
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
  return { ...options, kind, verbs };
}
