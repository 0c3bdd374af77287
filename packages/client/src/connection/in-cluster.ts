import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { assertSegment } from '../server/target.js';
import type { Cluster } from './cluster.js';
import { cacheCredentials } from './credential-cache.js';

export const serviceAccountDirectory = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster that this pod runs in. The kubelet rotates the token on disk, so it is read again. */
export async function inCluster(host: string, port: string, directory: string): Promise<Cluster> {
  const read = async (file: string): Promise<string> => {
    try {
      return (await readFile(join(directory, file), 'utf8')).trim();
    } catch (cause) {
      throw new Error(
        `This process runs in a pod, but ${join(directory, file)} cannot be read. Set automountServiceAccountToken: true, or give a kubeconfig.`,
        { cause },
      );
    }
  };
  const server = new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const namespace = (await read('namespace')) || 'default';
  assertSegment(`The namespace in ${join(directory, 'namespace')}`, namespace);
  return {
    server,
    namespace,
    ...cacheCredentials(async () => ({
      headers: { authorization: `Bearer ${await read('token')}` },
      tls: { ca: await read('ca.crt') },
    })),
    configure: async (target) => {
      const name = 'in-cluster';
      target.loadFromOptions({
        clusters: [{ name, server: server.origin, caFile: join(directory, 'ca.crt') }],
        users: [{ name, token: await read('token') }],
        contexts: [{ name, cluster: name, user: name, namespace }],
        currentContext: name,
      } as Parameters<typeof target.loadFromOptions>[0]);
    },
  };
}
