/** A cluster for tests to run against. */
export interface TestCluster {
  /** A path. */
  readonly kubeconfig: string;
  /** Whether it outlives the environment, which then has to remove what it made. */
  readonly isShared: boolean;
  /** The address at which its API server reaches this machine, if that is known. */
  readonly loopback?: string;
  stop(): Promise<void>;
}

export interface BackendOptions {
  /**
   * `'local'`: etcd and kube-apiserver as child processes. `'existing'`: the cluster of a kubeconfig.
   * `'k3s'`: a container with a kubelet and controllers, through the optional `@testcontainers/k3s`.
   * Default: `KEELSON_TEST_BACKEND`, else `'existing'` if `USE_EXISTING_CLUSTER` is `true`, else `'local'`.
   */
  backend?: 'local' | 'existing' | 'k3s' | undefined;
  /** For `'existing'`: a path. Default: `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string | undefined;
  /** For `'local'`: the Kubernetes version, such as `'1.33'`. Default: that of envtest's binaries if set, else 1.34. */
  version?: string | undefined;
  /** For `'local'`: each replaces the default flag of the same name. */
  apiServerFlags?: string[] | undefined;
  /** For `'k3s'`. Default: `KEELSON_K3S_IMAGE`, else a pinned `rancher/k3s` of Kubernetes 1.34. */
  image?: string | undefined;
}
