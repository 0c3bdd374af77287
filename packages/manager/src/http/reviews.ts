import type { Client } from '@keelson/client';

interface User {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export type Access = { verdict: 'allowed' | 'unauthenticated' } | { verdict: 'forbidden'; user: string };

/** Asks the API server whose token this is, and whether they may `get` the non-resource URL `path`. */
export async function reviewAccess(client: Client, token: string, path: string): Promise<Access> {
  // Within the 10 s that Prometheus gives a scrape.
  const signal = AbortSignal.timeout(8000);
  const review = async <Status>(group: string, kind: string, spec: object): Promise<Status | undefined> => {
    const request = { apiVersion: `${group}.k8s.io/v1`, kind, metadata: {}, spec };
    return ((await client.create(request, { signal })) as { status?: Status }).status;
  };

  const identity = await review<{ authenticated?: boolean; user?: User }>('authentication', 'TokenReview', {
    token,
  });
  if (identity?.authenticated !== true) return { verdict: 'unauthenticated' };
  const { username: user = '', uid, groups, extra } = identity.user ?? {};
  const spec = { user, uid, groups, extra, nonResourceAttributes: { path, verb: 'get' } };
  const access = await review<{ allowed?: boolean }>('authorization', 'SubjectAccessReview', spec);
  return access?.allowed === true ? { verdict: 'allowed' } : { verdict: 'forbidden', user };
}
