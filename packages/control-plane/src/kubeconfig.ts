import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

interface Access {
  server: string;
  ca: string | Buffer | undefined;
  token: string;
  namespace?: string;
  /** Names the cluster, the user and the context. Default: `keelson`. */
  name?: string;
  /** More fields for the cluster's entry, such as `tls-server-name`. */
  clusterFields?: object;
}

/** Writes a new kubeconfig into `directory` and returns its path. JSON is YAML, so any client reads it. */
export function writeKubeconfig(directory: string, access: Access): string {
  const { server, ca, token, namespace, name = 'keelson', clusterFields } = access;
  const cluster = {
    server,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    ...clusterFields,
  };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    'current-context': name,
  };
  const path = join(directory, `kubeconfig-${randomBytes(4).toString('hex')}`);
  writeFileSync(path, `${JSON.stringify(config, undefined, 2)}\n`, { mode: 0o600, flag: 'wx' });
  return path;
}
