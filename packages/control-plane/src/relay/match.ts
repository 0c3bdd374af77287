import type { RelayedRequest, Verb } from './relayed-request.js';

/** Selects requests. Every field that is given must be equal, so `{}` selects all. A streaming list is both a `list` and a `watch`. */
export type RequestMatch =
  | {
      verb?: Verb | readonly Verb[];
      group?: string;
      /** The plural, such as `configmaps`. */
      resource?: string;
      /** `''` selects only the main resource. */
      subResource?: string;
      namespace?: string;
      name?: string;
    }
  | ((request: RelayedRequest) => boolean);

const fields = ['group', 'resource', 'subResource', 'namespace', 'name'] as const;

export function matches(match: RequestMatch, request: RelayedRequest): boolean {
  if (typeof match === 'function') return match(request);
  const isStreamingList = request.verb === 'list' && request.query.has('sendInitialEvents');
  const hasVerb = (verb: Verb): boolean => verb === request.verb || (verb === 'watch' && isStreamingList);
  return (
    (match.verb === undefined || [match.verb].flat().some(hasVerb)) &&
    fields.every((field) => match[field] === undefined || match[field] === request[field])
  );
}
