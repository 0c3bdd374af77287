import { isJsonObject, type KubeObject } from '@keelson/resource';
import { readDocuments } from './documents.js';
import { findFiles, type Warn } from './files.js';
import { errorAt, type Places } from './place.js';

/** Reads the objects of any kind in YAML or JSON files, and in folders of them. */
export async function readObjects(paths: readonly string[], warn: Warn): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for (const path of paths) {
    const before = objects.length;
    for (const file of await findFiles(path, warn)) {
      const { values, places } = await readDocuments(file);
      objects.push(...values.flatMap((value) => findObjects(value, file, places)));
    }
    if (objects.length === before) throw new Error(`${path} holds no object. Check the path.`);
  }
  return objects;
}

function findObjects(value: unknown, file: string, places: Places): KubeObject[] {
  if (value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item) => findObjects(item, file, places));
  if (!isJsonObject(value)) throw new Error(`${file} has a document that is not an object. Correct it.`);
  const { apiVersion, kind, metadata, items } = value;
  if (kind === 'List') return findObjects(items ?? null, file, places);
  if (
    typeof apiVersion === 'string' &&
    typeof kind === 'string' &&
    isJsonObject(metadata) &&
    typeof metadata.name === 'string'
  )
    return [value as unknown as KubeObject];
  throw errorAt(places.find(value), 'this object lacks an apiVersion, a kind or a metadata.name. Add it.');
}
