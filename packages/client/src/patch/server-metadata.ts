import type { KubeObject } from '@keelson/resource';

const serverSet = new Set([
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
]);

function filterMetadata({ metadata }: KubeObject, setByServer: boolean): KubeObject['metadata'] {
  return Object.fromEntries(Object.entries(metadata).filter(([name]) => serverSet.has(name) === setByServer));
}

/** A shallow copy without the metadata that the server keeps up by itself. */
export function withoutServerMetadata<T extends KubeObject>(object: T): T {
  return { ...object, metadata: filterMetadata(object, false) };
}

/** A shallow copy whose server-set metadata is that of `source`. */
export function withServerMetadata<T extends KubeObject>(object: T, source: KubeObject): T {
  return { ...object, metadata: { ...filterMetadata(object, false), ...filterMetadata(source, true) } };
}
