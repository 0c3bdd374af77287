import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openConnection, type Client } from '@keelson/client';
import { rbacObjects, type Grant } from '@keelson/manager';
import type { KubeObject } from '@keelson/resource';
import { ServiceAccount, SubjectAccessReview } from '@keelson/resource/kinds';
import { eventually } from './eventually.js';

export interface AccountRequest {
  /** An admin's. */
  client: Client;
  kubeconfig: string;
  /** A namespace that is the account's alone. It also names the roles. */
  namespace: string;
  /** Where the account's kubeconfig is written. */
  directory: string;
  grants: readonly Grant[];
}

/** Makes a ServiceAccount with exactly these rights. Resolves once they are in force. */
export async function createAccount(
  request: AccountRequest,
): Promise<{ kubeconfig: string; created: KubeObject[] }> {
  const { client, namespace, grants } = request;
  const account = await client.create(ServiceAccount.make({ metadata: { namespace, name: namespace } }));
  const created = await Promise.all(
    rbacObjects(grants, account.metadata).map((object) => client.create(object)),
  );
  const { status } = await client
    .subResource('token')
    .create(account, { spec: { expirationSeconds: 86_400 } });

  // The authorizer learns of each role and binding through a watch, a moment after it is stored.
  for (const grant of grants) {
    const [resource, subresource] = grant.resource.split('/');
    const spec = {
      user: `system:serviceaccount:${namespace}:${namespace}`,
      resourceAttributes: { ...grant, resource, subresource },
    };
    await eventually(
      async () =>
        (await client.create(SubjectAccessReview.make({ metadata: {}, spec }))).status?.allowed === true,
    );
  }
  return { kubeconfig: await writeKubeconfig(request, status.token), created };
}

async function writeKubeconfig(
  { kubeconfig, namespace, directory }: AccountRequest,
  token: string,
): Promise<string> {
  const { config: cluster } = openConnection({ kubeconfig });
  const { tls } = await cluster.credentials();
  const entry = {
    server: cluster.server.href,
    'certificate-authority-data': tls.ca && Buffer.from(tls.ca).toString('base64'),
    'tls-server-name': tls.servername,
    'insecure-skip-tls-verify': tls.rejectUnauthorized === false,
  };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: entry }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    'current-context': 'test',
  };
  const path = join(directory, `${namespace}.kubeconfig`);
  await writeFile(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}
