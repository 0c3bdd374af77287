import type { ControlPlane, ExecHandler } from '@keelson/control-plane';
import type { ObjectKey } from '@keelson/resource';
import type { Node } from '@keelson/resource/kinds';

/** Stand-ins for the scheduler and the kubelets. The cluster starts with one node, `node-1`. */
export interface SimulatedNodes {
  /** Resolves once the new node is Ready. */
  add(name: string, options?: { labels?: Record<string, string> }): Promise<Node>;
  /** Waits for the pod to run, then ends it in the phase `Failed`, whatever its restart policy. Default exit code: 1. */
  failPod(pod: ObjectKey | { metadata: ObjectKey }, options?: { exitCode?: number }): Promise<void>;
  /** Waits for the pod to run, then ends it in the phase `Succeeded`. */
  completePod(pod: ObjectKey | { metadata: ObjectKey }): Promise<void>;
  /** Answers each exec and attach in a simulated pod. A shared environment forgets the handler after each test. */
  onExec(handler: ExecHandler | undefined): void;
}

/** A cluster for tests to run against. */
export interface TestCluster {
  /** A path. */
  readonly kubeconfig: string;
  /** Whether it outlives the environment, which then has to remove what it made. */
  readonly isShared: boolean;
  /** The address at which its API server reaches this machine, if that is known. */
  readonly host?: string;
  /** Opens a port of this machine's loopback at `host`, where that takes a step. */
  readonly expose?: (port: number) => Promise<void>;
  /** Only the local backend has one. */
  readonly plane?: ControlPlane;
  /** Only with `workloads: true`. */
  readonly nodes?: SimulatedNodes;
  /** What the collector and the simulated nodes are still busy with, a line each. */
  activity?(): Promise<string[]>;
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
  /** For `'local'`: whether owner references cascade and deleted namespaces go. Default: true. */
  garbageCollection?: boolean | undefined;
  /**
   * For `'local'`: runs the real Deployment, ReplicaSet, StatefulSet, Job and disruption controllers, and
   * simulated nodes for their pods. It needs kube-controller-manager. Default: false.
   */
  workloads?: boolean | undefined;
  /** For `'k3s'`. Default: `KEELSON_K3S_IMAGE`, else a pinned `rancher/k3s` of Kubernetes 1.34. */
  image?: string | undefined;
}
