import { isJsonObject, setField, type JsonObject, type KubeObject } from '@keelson/resource';

/**
 * Returns a Secret with its `stringData` encoded into `data`, and any other object as it is. The server
 * never stores `stringData`, so an apply could not remove a key that was given there.
 */
export function foldStringData(object: KubeObject): KubeObject {
  if (object.kind !== 'Secret' || object.apiVersion !== 'v1') return object;
  const { stringData, ...secret } = object as KubeObject & { data?: unknown; stringData?: unknown };
  const given = secret.data ?? {};
  if (!isJsonObject(stringData) || !isJsonObject(given)) return object;

  const data: JsonObject = { ...given };
  // The server judges a value that is not a string. An error of Buffer's would quote the value.
  const mistyped: JsonObject = {};
  for (const [key, value] of Object.entries(stringData)) {
    if (typeof value === 'string') setField(data, key, Buffer.from(value).toString('base64'));
    else if (value !== undefined) setField(mistyped, key, value);
  }
  return {
    ...secret,
    ...(Object.keys(data).length > 0 && { data }),
    ...(Object.keys(mistyped).length > 0 && { stringData: mistyped }),
  };
}
