// Compares two runs whose operators rightly saw different steps.
import { keepStoredValues, parseCreateOnly } from '@keelson/controller';
import {
  getField,
  isEqual,
  isJsonObject,
  isReleased,
  compareQuantities,
  type KubeObject,
} from '@keelson/resource';
import type { PersistentVolumeClaim } from '@keelson/resource/kinds';
import { differences, numberAlike } from './end-state.js';
import { isClaim, toState, type Entry, type Snapshot } from './snapshot.js';

/** An apply that removes the last field of an object removes the object too. */
const emptyOrAbsent = / is (absent|\{\}|\[\]), and should be (absent|\{\}|\[\])$/;

/**
 * As `differences`, but without what may depend on the past: released objects, the values that `once` and `createOnly` keep, and
 * claims that a StatefulSet once needed. A status may copy those, or how far a rollout has come, so if they differ it is left out too.
 */
export function compareAcrossPasts(expected: Snapshot, actual: Snapshot): string[] {
  const pairs = expected.flatMap((entry) => {
    const other = actual.find(({ id }) => id === entry.id);
    return other ? [[entry, other] as const] : [];
  });
  const isSetsClaim = (entry: Entry): boolean => isClaim(entry) && !entry.isMade;
  const hasOtherProgress = pairs.some(([a, b]) => !isEqual(readProgress(a), readProgress(b)));
  const hasOtherInput =
    hasOtherProgress || pairs.some(([a, b]) => isKeeping(a) && !isEqual(a.masked, b.masked));
  const select = (snapshot: Snapshot): Snapshot =>
    snapshot
      .filter((entry) => !isSetsClaim(entry) && !(entry.object && isReleased(entry.object)))
      .filter(({ isMade }) => isMade || !hasOtherProgress)
      .filter((entry) => !isPassing(entry) || expected.some(({ id }) => id === entry.id))
      .map((entry) => {
        if (!entry.object) return { ...entry, masked: withoutIds(entry.masked) };
        const { ownOptions } =
          [...expected, ...actual].find((each) => each.id === entry.id && isKeeping(each)) ?? {};
        const kept = withoutKept(entry.masked as KubeObject, ownOptions);
        return {
          ...entry,
          masked: { ...kept, status: hasOtherInput ? undefined : withoutIds(getField(kept, 'status')) },
        };
      });
  const defaulted = pairs.flatMap(([a, b]) =>
    (a.defaulted ?? [])
      .filter((field) => b.defaulted?.includes(field))
      .map((field) => `${a.id}: ${field} is `),
  );
  return [
    ...differences(toState(select(expected)), toState(select(actual))).filter(
      (line) => !defaulted.some((start) => line.startsWith(start)) && !emptyOrAbsent.test(line),
    ),
    ...pairs.filter(([entry]) => isSetsClaim(entry)).flatMap(([a, b]) => compareSizes(a, b)),
  ];
}

/** A Job that Kubernetes removes some time after its end. */
function isPassing({ object }: Entry): boolean {
  return (
    object?.kind === 'Job' && getField(getField(object, 'spec'), 'ttlSecondsAfterFinished') !== undefined
  );
}

/** An outside system may count its ids up, so they tell in which order things were made. */
function withoutIds(value: unknown): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => ({ id: '', masked: withoutIds(item) }));
    const hasIds = value.some((item) => getField(item, 'id') !== undefined);
    return (hasIds ? numberAlike(items) : items).map(({ masked }) => masked);
  }
  if (!isJsonObject(value)) return value;
  const isCounted = (text: unknown): boolean => /^[a-z]+[-_]\d+$|^\d+$/i.test(String(text));
  const fields = Object.entries(value).flatMap(([name, field]) => {
    const isId = /^id$|I[dD]$/.test(name) && isCounted(field);
    // A key with no record under it is a name, such as a member's.
    const id = isCounted(name) && isJsonObject(field) && Object.keys(field).length > 0 ? '<id>' : name;
    return field === undefined ? [] : { id, masked: isId ? '<id>' : withoutIds(field) };
  });
  return Object.fromEntries(numberAlike(fields).map(({ id, masked }) => [id, masked]));
}

function isKeeping({ ownOptions }: Entry): boolean {
  return Boolean(ownOptions?.once ?? ownOptions?.createOnly?.length);
}

export function withoutKept(
  object: KubeObject,
  { once, createOnly = [] }: Entry['ownOptions'] = {},
): KubeObject {
  const { apiVersion, kind, metadata } = object;
  if (once) return { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } };
  return keepStoredValues(object, {}, parseCreateOnly(createOnly, object));
}

/** What other controllers report of an object: its counts and its phase. */
function readProgress({ object, masked }: Entry): unknown {
  const status = getField(object, 'status');
  if (!isJsonObject(status) || getField(masked, 'status') !== undefined) return undefined;
  return Object.entries(status).filter(
    ([name, value]) => name === 'phase' || (typeof value === 'number' && name !== 'observedGeneration'),
  );
}

/** A claim cannot shrink, so only one that is too small is a fault. */
function compareSizes(expected: Entry, actual: Entry): string[] {
  const [wanted, size] = [expected, actual].map(
    ({ object }) => (object as Partial<PersistentVolumeClaim>).spec?.resources?.requests?.storage,
  );
  if (wanted === undefined || size === undefined || compareQuantities(size, wanted) >= 0) return [];
  return [`${actual.id}: spec.resources.requests.storage is "${size}", and should be "${wanted}"`];
}
