import { spawnSync } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ControlPlane } from '@keelson/control-plane';
import type { Client } from 'keelson';
import { ClusterRole, ClusterRoleBinding, ServiceAccount } from 'keelson/kinds';

/** How to start a process so that it finds a ServiceAccount's credentials. */
export interface Pod {
  /** Goes before the command, and replaces itself with it. */
  prefix: string[];
  env: Record<string, string>;
  description: string;
}

const mountPath = '/var/run/secrets/kubernetes.io/serviceaccount';
const metadata = { namespace: 'default', name: 'widget-operator' };

export async function createPod(plane: ControlPlane, client: Client): Promise<Pod> {
  const token = await createAccount(client);
  const directory = join(plane.directory, 'serviceaccount');
  await mkdir(directory);
  for (const [file, text] of Object.entries({ token, 'ca.crt': plane.ca, namespace: metadata.namespace })) {
    await writeFile(join(directory, file), text);
  }

  // For the contestant that has no code to find credentials.
  const plain = { BENCH_SERVER: plane.url, BENCH_ACCOUNT: directory };

  // In a mount namespace of its own, the process sees the files and the machine is left as it was.
  const script = `mount -n -t tmpfs tmpfs /var/run && mkdir -p ${mountPath} && cp "$0"/* ${mountPath} && exec "$@"`;
  const flags = ['--map-root-user', '--mount', 'sh', '-c', script, directory];
  if (spawnSync('unshare', [...flags, 'true']).status === 0) {
    const { hostname, port } = new URL(plane.url);
    const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port, ...plain };
    return {
      prefix: ['unshare', ...flags],
      env,
      description: "a ServiceAccount's token and CA at a pod's path",
    };
  }
  const env = { KUBECONFIG: await plane.writeKubeconfig({ token }), ...plain };
  return {
    prefix: [],
    env,
    description: "a ServiceAccount's token and CA in a kubeconfig, as unshare is unavailable",
  };
}

async function createAccount(client: Client): Promise<string> {
  const { name } = metadata;
  const verbs = ['get', 'list', 'watch', 'create', 'update', 'patch'];
  const rules = [
    { apiGroups: ['bench.keelson.dev'], resources: ['widgets', 'widgets/status'], verbs },
    { apiGroups: [''], resources: ['configmaps', 'services'], verbs },
    { apiGroups: ['apps'], resources: ['deployments'], verbs },
    { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [...verbs, 'delete'] },
  ];
  await client.create(ClusterRole.make({ metadata: { name }, rules }));
  await client.create(
    ClusterRoleBinding.make({
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    }),
  );
  const account = await client.create(ServiceAccount.make({ metadata }));
  const { status } = await client
    .subResource('token')
    .create(account, { spec: { expirationSeconds: 86_400 } });
  return status.token;
}
