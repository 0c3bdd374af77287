// An update may store an entry without its key in some lists, such as a ServiceAccount's `secrets`. The server can then
// apply nothing to the object, and answers 500.
import { ApiError, mergeFrom, type Client } from '@keelson/client';
import { clone, getField, type StoredObject } from '@keelson/resource';

/** Only the message says where the entry is. What comes before the path differs between versions of Kubernetes. */
const message = /\s(\.[\w.]+): element (\d+): associative list with keys has an element that omits/;

/** Resolves to the object without the entry that `error` is about. Throws any other error. */
export async function removeKeylessEntry(
  client: Client,
  stored: StoredObject,
  error: unknown,
): Promise<StoredObject> {
  const found = error instanceof ApiError && error.code === 500 && message.exec(error.message);
  const [, path = '', position] = found || [];
  const changed = clone(stored);
  const list = path.split('.').slice(1).reduce<unknown>(getField, changed);
  if (!Array.isArray(list)) throw error;
  // The same message may be about the body. Only an empty entry is surely the one that is meant, and holds nothing to lose.
  const [entry] = list.splice(Number(position), 1) as [object?];
  if (!entry || Object.keys(entry).length > 0) throw error;
  return client.patch(changed, mergeFrom(stored, { optimisticLock: true }));
}
