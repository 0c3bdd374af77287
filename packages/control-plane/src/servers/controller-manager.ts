import type { Binaries } from '../binaries/binaries.js';
import type { Credentials } from '../credentials.js';
import { onFreePort } from './free-port.js';
import { answersOk } from './probe.js';
import { ServerProcess } from './server-process.js';

/** The path of kube-controller-manager, or an error that says how to get one. */
export function controllerManagerOf({ controllerManager, apiServer }: Binaries): string {
  if (controllerManager) return controllerManager;
  throw new Error(
    `Running Kubernetes' controllers needs kube-controller-manager, and there is none beside ${apiServer}: the envtest archives lack it. ` +
      'Run "micromamba create --prefix <folder> --channel conda-forge kubernetes-server etcd", and set KUBEBUILDER_ASSETS to <folder>/bin.',
  );
}

export function startControllerManager(
  binaries: Binaries,
  kubeconfig: string,
  credentials: Credentials,
  controllers: readonly string[],
): Promise<ServerProcess> {
  const binary = controllerManagerOf(binaries);
  return onFreePort((port) =>
    ServerProcess.start({
      name: 'kube-controller-manager',
      binary,
      flags: [
        `--kubeconfig=${kubeconfig}`,
        `--controllers=${controllers.join(',')}`,
        '--leader-elect=false',
        '--bind-address=127.0.0.1',
        `--secure-port=${port}`,
        `--tls-cert-file=${credentials.files.cert}`,
        `--tls-private-key-file=${credentials.files.key}`,
        // The default of 20 requests a second would pace every rollout.
        '--kube-api-qps=1000',
        '--kube-api-burst=1000',
      ],
      isReady: () => answersOk(`https://127.0.0.1:${port}/healthz`, { ca: credentials.authority.cert }),
    }),
  );
}
