import { ApiError, jsonPatch, jsonPointer, type Client, type JsonPatchOperation } from '@keelson/client';
import { getField, isJsonObject, type KubeObject, type StoredObject } from '@keelson/resource';

export interface Edit {
  path: string[];
  value: unknown;
}

const mostEdits = 8;
/** Any other field in a list may be the item's key. Editing that adds an item of the editor's own, which rightly stays. */
const safeInLists = ['image', 'value'];

/** Another value for each of the first few fields that the operator set, as far as they are still there. */
export function listEdits(body: KubeObject, stored: StoredObject): Edit[] {
  const edits: Edit[] = [];
  const isEncoded = stored.kind === 'Secret';
  const visit = (wanted: unknown, actual: unknown, path: string[], isInList: boolean): void => {
    if (Array.isArray(wanted) && Array.isArray(actual)) {
      wanted.forEach((item, position) => visit(item, actual[position], [...path, String(position)], true));
    } else if (isJsonObject(wanted)) {
      for (const name in wanted) visit(wanted[name], getField(actual, name), [...path, name], isInList);
    } else if (wanted !== undefined && (!isInList || safeInLists.includes(path.at(-1) ?? ''))) {
      if (typeof actual === 'string') edits.push({ path, value: isEncoded ? btoa('edited') : `${actual}x` });
      else if (typeof actual === 'number') edits.push({ path, value: actual + 1 });
      else if (typeof actual === 'boolean') edits.push({ path, value: !actual });
    }
  };
  const { apiVersion, kind, metadata, status, ...content } = body as KubeObject & { status?: unknown };
  visit(content, stored, [], false);
  return edits.slice(0, mostEdits);
}

/** Makes, in one write, the edits that the server takes. Resolves to those. */
export async function editByHand(
  client: Client,
  stored: StoredObject,
  edits: readonly Edit[],
): Promise<Edit[]> {
  const send = (chosen: readonly Edit[], dryRun: boolean): Promise<unknown> => {
    const operations = chosen.map(({ path, value }): JsonPatchOperation => ({
      op: 'replace',
      path: jsonPointer(...path),
      value,
    }));
    return client.patch(stored, jsonPatch(operations), { dryRun, fieldManager: 'hand-edit' });
  };
  const taken: Edit[] = [];
  for (const edit of edits) {
    try {
      await send([...taken, edit], true);
      taken.push(edit);
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
  }
  if (taken.length > 0) await send(taken, false);
  return taken;
}

/** Whether validation or admission has refused the content. */
export function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && [400, 403, 422].includes(error.code);
}
