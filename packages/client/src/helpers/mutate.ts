import {
  clone,
  describeObject,
  formatKind,
  getField,
  isJsonObject,
  type KubeObject,
} from '@keelson/resource';
import { withServerMetadata } from '../patch/server-metadata.js';

/** Changes the copy that it is given, or returns a changed one. It may run more than once. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a function that changes in place returns nothing
export type Mutate<T> = (object: T) => T | void | Promise<T | void>;

/** What `mutate` makes of a copy of `object`. It cannot touch the uid or resourceVersion that guard the write. */
export async function mutated<T extends KubeObject>(object: T, mutate: Mutate<T>): Promise<T> {
  const copy = clone(object);
  const result: unknown = (await mutate(copy)) ?? copy;
  const refuse = (problem: string): TypeError =>
    new TypeError(`Cannot write ${describeObject(object)}: mutate ${problem}`);
  if (!isJsonObject(getField(result, 'metadata'))) {
    throw refuse('gave something that has no metadata. Return the whole object, or nothing.');
  }

  const wanted = clone(result as T);
  // A draft that is returned in place of the stored object may leave its namespace to the client.
  if (object.metadata.namespace) wanted.metadata.namespace ??= object.metadata.namespace;
  const identities = {
    kind: [formatKind(object), formatKind(wanted)],
    name: [object.metadata.name, wanted.metadata.name],
    namespace: [object.metadata.namespace, wanted.metadata.namespace],
  };
  for (const [part, [old, changed]] of Object.entries(identities)) {
    if (old === changed) continue;
    throw refuse(`changed its ${part} to ${changed ?? 'nothing'}. Set that on the object that you pass.`);
  }
  return withServerMetadata(wanted, object);
}
