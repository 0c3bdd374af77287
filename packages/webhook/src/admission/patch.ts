import jsonPatch from 'fast-json-patch';
import { stringifyExactly } from '../numbers/exact-json.js';
import type { AdmissionResponse } from './verdict.js';

/** Diffs the JSON that came in, so a field that the handler's types lack is never in the patch. */
export function patchBetween(before: object, after: object): Pick<AdmissionResponse, 'patch' | 'patchType'> {
  const patch = jsonPatch.compare(before, JSON.parse(JSON.stringify(after)) as object);
  return patch.length === 0
    ? {}
    : { patchType: 'JSONPatch', patch: Buffer.from(stringifyExactly(patch)).toString('base64') };
}
