import { assertKind, type KindRef } from './kind.js';
import type { KubeObject } from './object.js';

const mark = Symbol.for('keelson.optional');

/**
 * Marks a kind in `owns` or `watches` whose CRD the cluster may lack. The reconciler then runs without it.
 *
 * @example
 * override readonly owns = [ConfigMap, optional(ServiceMonitor)];
 */
export function optional<K extends KindRef<KubeObject>>(kind: K): K {
  assertKind(kind);
  return { ...kind, [mark]: true };
}

export function isOptional(kind: KindRef<KubeObject>): boolean {
  return mark in kind;
}
