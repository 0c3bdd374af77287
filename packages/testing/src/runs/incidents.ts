// What happened between two steps of one run, and leaves no trace in the end state.
import { getField, isEqual, type StoredObject } from '@keelson/resource';
import { getTemplate, isWorkload, listPodInputs } from './pod-inputs.js';
import type { Entry, Snapshot } from './snapshot.js';

export interface Incident {
  /** A `stale` pod read its input at its start. One that is `not restarted` has it mounted, and may reload it. */
  type: 'replaced' | 'restarted' | 'stale' | 'not restarted' | 'new secret';
  description: string;
  before: StoredObject;
  after: StoredObject;
}

/** Making these again is how work is repeated. */
const disposable = ['Job', 'Pod', 'ReplicaSet', 'ControllerRevision'];

/** With `hasRestartedPods`, the operator deleted or changed pods itself in this step. */
export function listIncidents(earlier: Snapshot, later: Snapshot, hasRestartedPods: boolean): Incident[] {
  const pairs = later.flatMap(({ id, object: after }: Entry) => {
    const before = earlier.find(({ object }) => after && object && hasSameKey(object, after))?.object;
    return before && after ? [{ id, before, after }] : [];
  });
  return pairs.flatMap(({ id, before, after }): Incident[] => {
    const incident = (type: Incident['type'], description: string): Incident[] => [
      { type, description, before, after },
    ];
    if (before.metadata.uid !== after.metadata.uid)
      return disposable.includes(after.kind) ? [] : incident('replaced', `${id} was deleted and made again`);
    if (after.kind === 'Secret')
      return listChangedKeys(before, after).flatMap((key) =>
        incident('new secret', `${id} got a new value for ${key}`),
      );
    if (
      !isWorkload(after) ||
      [before, after].some((each) => getField(getField(each, 'spec'), 'replicas') === 0)
    )
      return [];
    if (!isEqual(getTemplate(before), getTemplate(after)))
      return incident('restarted', `the pods of ${id} were restarted`);
    if (hasRestartedPods) return [];
    return listPodInputs(after).flatMap(({ kind, name, reads, readsAtStart }) => {
      const key = { kind, metadata: { namespace: after.metadata.namespace, name } };
      const input = pairs.find((pair) => hasSameKey(pair.after, key));
      const keys = input ? listChangedKeys(input.before, input.after).filter(reads) : [];
      if (!input || keys.length === 0) return [];
      const type = keys.some(readsAtStart) ? 'stale' : 'not restarted';
      return incident(type, `${input.id} changed, and the pods of ${id}, which read it, were not restarted`);
    });
  });
}

function hasSameKey(
  a: StoredObject,
  b: { kind: string; metadata: { namespace?: string | undefined; name?: string | undefined } },
): boolean {
  return (
    a.kind === b.kind && a.metadata.name === b.metadata.name && a.metadata.namespace === b.metadata.namespace
  );
}

function listChangedKeys(before: StoredObject, after: StoredObject): string[] {
  const [old, next] = [before, after].map((object) => ({
    ...(getField(object, 'data') as object | undefined),
    ...(getField(object, 'binaryData') as object | undefined),
  }));
  return Object.keys({ ...old, ...next }).filter((key) => getField(old, key) !== getField(next, key));
}
