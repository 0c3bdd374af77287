import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { assertSegment } from '../server/target.js';
import type { Cluster } from './cluster.js';
import { cacheCredentials } from './credential-cache.js';

export const serviceAccountDirectory = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster that this pod runs in. The kubelet rotates the token on disk, so it is read again. */
export function inCluster(host: string, port: string, directory: string): Cluster {
  const read = (file: string): string => {
    try {
      return readFileSync(join(directory, file), 'utf8').trim();
    } catch (cause) {
      throw new Error(
        `This process runs in a pod, but ${join(directory, file)} cannot be read. Set automountServiceAccountToken: true, or give a kubeconfig.`,
        { cause },
      );
    }
  };
  const server = new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const namespace = read('namespace') || 'default';
  assertSegment(`The namespace in ${join(directory, 'namespace')}`, namespace);
  return {
    server,
    namespace,
    ...cacheCredentials(() => ({
      headers: { authorization: `Bearer ${read('token')}` },
      tls: { ca: read('ca.crt') },
    })),
    configure: (target) => {
      const name = 'in-cluster';
      target.loadFromOptions({
        clusters: [{ name, server: server.origin, caFile: join(directory, 'ca.crt') }],
        users: [{ name, token: read('token') }],
        contexts: [{ name, cluster: name, user: name, namespace }],
        currentContext: name,
      } as Parameters<typeof target.loadFromOptions>[0]);
    },
  };
}
