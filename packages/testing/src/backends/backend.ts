/** A cluster for tests to run against. */
export interface TestCluster {
  /** A path. */
  readonly kubeconfig: string;
  /** Whether it outlives the environment, which then has to remove what it made. */
  readonly isShared: boolean;
  stop(): Promise<void>;
}

export interface BackendOptions {
  /**
   * `'local'`: etcd and kube-apiserver as child processes. `'existing'`: the cluster of a kubeconfig.
   * Default: `KEELSON_TEST_BACKEND`, else `'existing'` if `USE_EXISTING_CLUSTER` is `true`, else `'local'`.
   */
  backend?: 'local' | 'existing' | undefined;
  /** For `'existing'`: a path. Default: `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string | undefined;
  /** For `'local'`: the Kubernetes version, such as `'1.33'`. Default: that of envtest's binaries if set, else 1.34. */
  version?: string | undefined;
  /** For `'local'`: each replaces the default flag of the same name. */
  apiServerFlags?: string[] | undefined;
}
