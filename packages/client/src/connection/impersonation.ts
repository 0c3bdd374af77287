import type { JsonObject } from '@keelson/resource';
import type { Credentials } from './cluster.js';
import { objectOf, textOf, textsOf } from './fields.js';

/** The headers for a user's `as`, `as-uid`, `as-groups` and `as-user-extra`. */
export function impersonation(user: JsonObject): Credentials['headers'] {
  const headers: Record<string, string[]> = {};
  const add = (name: string, values: (string | undefined)[]): void => {
    for (const value of values) {
      // Node sends a header's characters as single bytes, and the server reads UTF-8.
      if (value !== undefined)
        (headers[`impersonate-${name}`] ??= []).push(Buffer.from(value).toString('latin1'));
    }
  };
  const extra = objectOf(user, 'as-user-extra') ?? {};
  add('uid', [textOf(user, 'as-uid')]);
  add('group', textsOf(user, 'as-groups'));
  for (const key of Object.keys(extra)) add(`extra-${escapeKey(key).toLowerCase()}`, textsOf(extra, key));
  if (!textOf(user, 'as') && Object.keys(headers).length > 0)
    throw new Error('as-uid, as-groups and as-user-extra need a user in "as"');
  add('user', [textOf(user, 'as')]);
  return headers;
}

function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}
