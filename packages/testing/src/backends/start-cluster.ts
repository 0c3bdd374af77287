import { homedir } from 'node:os';
import { join } from 'node:path';
import type { BackendOptions, TestCluster } from './backend.js';
import { defaultK3sImage, startK3s } from './k3s.js';
import { startLocal } from './local.js';

type Starter = (options: BackendOptions, env: NodeJS.ProcessEnv) => Promise<TestCluster>;

const starters: Record<NonNullable<BackendOptions['backend']>, Starter> = {
  local: startLocal,
  existing: (options, env) => {
    const kubeconfig = options.kubeconfig ?? (env.KUBECONFIG || join(homedir(), '.kube', 'config'));
    return Promise.resolve({ kubeconfig, isShared: true, stop: () => Promise.resolve() });
  },
  k3s: ({ image }, env) => startK3s(image ?? (env.KEELSON_K3S_IMAGE || defaultK3sImage)),
};

export async function startCluster(
  options: BackendOptions,
  env: NodeJS.ProcessEnv = process.env,
): Promise<TestCluster> {
  const usesExisting = env.USE_EXISTING_CLUSTER?.toLowerCase() === 'true';
  const name = options.backend ?? (env.KEELSON_TEST_BACKEND || (usesExisting ? 'existing' : 'local'));
  if (!Object.hasOwn(starters, name)) {
    const source = options.backend ? 'The backend option' : 'KEELSON_TEST_BACKEND';
    throw new TypeError(
      `${source} is ${JSON.stringify(name)}. Give one of: ${Object.keys(starters).join(', ')}.`,
    );
  }
  if (options.kubeconfig !== undefined && name !== 'existing') {
    throw new TypeError(
      `The ${name} backend makes its own kubeconfig. To test on that cluster, pass backend: 'existing'.`,
    );
  }
  if (options.workloads && name !== 'local') {
    throw new TypeError(
      `The ${name} backend has nodes of its own, which cannot be simulated. Leave out workloads, or pass backend: 'local'.`,
    );
  }
  return starters[name as keyof typeof starters](options, env);
}
