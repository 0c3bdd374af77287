import { isWitness, withoutFarRecord, withStamp, type OwnOptions } from '@keelson/controller';
import { extractOwned, getChild, listOwnedPaths } from '@keelson/fields';
import {
  clone,
  describeObject,
  formatPath,
  getField,
  groupOf,
  isBuiltInGroup,
  isEqual,
} from '@keelson/resource';
import type { KubeObject, StoredObject } from '@keelson/resource';
import type { CrashSafetyOptions } from '../crash/options.js';
import { numberAlike, type EndState } from './end-state.js';
import type { Masks } from './masks.js';
import type { OperatorLog } from './operator-log.js';
import { isWorkload } from './pod-inputs.js';

/** One object, while the operator is at rest. */
export interface Entry {
  /** Its masked name. */
  id: string;
  /** What is compared with another run. */
  masked: unknown;
  /** What is compared with another step of the same run. Only the user's own mask was applied. The external state has none. */
  object?: StoredObject;
  /** False for what another controller made, such as a StatefulSet's claim. */
  isMade: boolean;
  ownOptions?: OwnOptions | undefined;
  /** The fields that still have the default which they got when the object was made with `create`. */
  defaulted?: string[];
}

export type Snapshot = readonly Entry[];

interface Reader {
  masks: Masks;
  mask: CrashSafetyOptions['mask'];
  log: OperatorLog;
  scenarioManager: string | undefined;
}

export function takeSnapshot(objects: readonly StoredObject[], reader: Reader): Entry[] {
  const { masks, mask, log, scenarioManager } = reader;
  for (const { metadata } of objects) masks.learn(metadata);
  const isWriter = (manager = ''): boolean => manager === scenarioManager || log.fieldManagers.has(manager);
  // An owner's record, its witness and a workload's rollout labels tell only of the past.
  const entries = objects
    .filter((stored) => !isWitness(stored))
    .map((stored): Entry => {
      const object = withStamp(withoutFarRecord(clone(stored)), undefined);
      mask?.(object as StoredObject & Record<string, unknown>);
      const name = describeObject(stored);
      const { managedFields = [] } = stored.metadata;
      return {
        id: masks.text(name),
        masked: masks.object(keepOwned(object, managedFields, isWriter)),
        object: { ...object, metadata: { ...object.metadata, managedFields: undefined } },
        isMade: log.bodies.has(name) || managedFields.some(({ manager }) => manager === scenarioManager),
        ownOptions: log.ownOptions.get(name),
        defaulted: (log.defaults.get(name) ?? [])
          .filter(({ path, after }) => isEqual(path.reduce<unknown>(getChild, stored), after))
          .map(({ path }) => formatPath('', path)),
      };
    });
  return numberAlike(entries);
}

export function toState(snapshot: Snapshot): EndState {
  return new Map(snapshot.map(({ id, masked }) => [id, masked]));
}

export function isClaim({ object }: Entry): boolean {
  return object?.kind === 'PersistentVolumeClaim';
}

/**
 * Leaves out what the server filled in, and the status that Kubernetes' controllers write. A default such as
 * `imagePullPolicy` follows from the object's first version, so it rightly depends on the past.
 */
function keepOwned(
  object: StoredObject,
  managedFields: NonNullable<StoredObject['metadata']['managedFields']>,
  isWriter: (manager: string | undefined) => boolean,
): KubeObject & Record<string, unknown> {
  const { apiVersion, kind, metadata } = object;
  // The paths of another version may name other fields.
  if (managedFields.length === 0 || managedFields.some((entry) => entry.apiVersion !== apiVersion))
    return { ...object };
  const entries = managedFields.filter(
    ({ subresource, manager }) =>
      subresource !== 'status' || !isBuiltInGroup(groupOf(object)) || isWriter(manager),
  );
  // A write to the scale subresource may leave the replicas with no owner.
  const owned = extractOwned(object, [
    ...entries.flatMap(listOwnedPaths),
    ...(isWorkload(object) ? [['f:spec', 'f:replicas']] : []),
  ]);
  // An apply of `stringData` owns a field that is never stored.
  return {
    ...owned,
    apiVersion,
    kind,
    metadata,
    ...(kind === 'Secret' && { data: getField(object, 'data') }),
  };
}
