import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** Paths of executables. */
export interface Binaries {
  etcd: string;
  apiServer: string;
  kubectl?: string;
  /** conda-forge has it; the envtest archives do not. */
  controllerManager?: string;
}

const fileNames = [
  ['etcd', 'etcd'],
  ['apiServer', 'kube-apiserver'],
  ['kubectl', 'kubectl'],
  ['controllerManager', 'kube-controller-manager'],
] as const;

const variables = [
  ['etcd', 'TEST_ASSET_ETCD'],
  ['apiServer', 'TEST_ASSET_KUBE_APISERVER'],
  ['kubectl', 'TEST_ASSET_KUBECTL'],
] as const;

const goArchitectures: Record<string, string> = { x64: 'amd64', ppc64: 'ppc64le' };

/** As Go names it, such as `linux-amd64`. */
export const platform = `${process.platform}-${goArchitectures[process.arch] ?? process.arch}`;

export function binariesIn(directory: string): Partial<Binaries> {
  const paths = fileNames.map(([binary, name]) => [binary, join(directory, name)] as const);
  return Object.fromEntries(paths.filter(([, path]) => existsSync(path)));
}

export function hasServers(binaries: Partial<Binaries>): binaries is Binaries {
  return binaries.etcd !== undefined && binaries.apiServer !== undefined;
}

/** What envtest's variables name. One that points at nothing is an error, not a reason to download. */
export function binariesFromVariables(env: NodeJS.ProcessEnv): Partial<Binaries> {
  const assets = env.KUBEBUILDER_ASSETS;
  const found = assets ? binariesIn(resolve(assets)) : {};
  for (const [binary, variable] of variables) {
    const path = env[variable];
    if (!path) continue;
    if (!existsSync(path)) throw new Error(`${variable} is ${path}, which does not exist. Fix or unset it.`);
    found[binary] = resolve(path);
  }
  if (assets && !hasServers(found)) {
    throw new Error(`KUBEBUILDER_ASSETS is ${assets}, which lacks etcd or kube-apiserver. Fix or unset it.`);
  }
  return found;
}
