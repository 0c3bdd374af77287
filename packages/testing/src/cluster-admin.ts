import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  ApiClient,
  isConflict,
  isNotFound,
  openConnection,
  type Client,
  type Connection,
  type Logger,
} from '@keelson/client';
import type { Grant } from '@keelson/manager';
import type { KubeObject } from '@keelson/resource';
import { Namespace } from '@keelson/resource/kinds';
import type { TestCluster } from './backends/backend.js';
import { createAccount } from './service-account.js';

/** An admin's hold on a test cluster, and what was made through it. */
export class ClusterAdmin {
  readonly cluster: TestCluster;
  readonly connection: Connection;
  readonly client: Client;
  readonly log: Logger;
  /** What has to go again from a cluster that outlives the environment. */
  readonly #created: KubeObject[] = [];
  #directory: string | undefined;

  constructor(cluster: TestCluster, log: Logger) {
    this.cluster = cluster;
    this.log = log;
    this.connection = openConnection({
      kubeconfig: cluster.kubeconfig,
      fieldManager: 'keelson-test',
      droppedFields: 'error',
      log,
    });
    this.client = new ApiClient({ connection: this.connection });
  }

  get scratchFolder(): string {
    return (this.#directory ??= mkdtempSync(join(tmpdir(), 'keelson-environment-')));
  }

  async createNamespace(): Promise<string> {
    const namespace = await this.client.create(Namespace.make({ metadata: { generateName: 'test-' } }));
    this.#created.push(namespace);
    return namespace.metadata.name;
  }

  /** A ServiceAccount in a namespace of its own. Its kubeconfig leads where `via` does. */
  async createAccount(
    grantsIn: (namespace: string) => Grant[],
    via: string,
  ): Promise<{ name: string; kubeconfig: string }> {
    const namespace = await this.createNamespace();
    const request = {
      client: this.client,
      kubeconfig: via,
      namespace,
      directory: this.scratchFolder,
      grants: grantsIn(namespace),
    };
    const { kubeconfig, created } = await createAccount(request);
    this.#created.push(...created);
    return { name: `system:serviceaccount:${namespace}:${namespace}`, kubeconfig };
  }

  /** Deletes an object that may be gone, or terminating, already. */
  async discard(object: KubeObject): Promise<void> {
    await this.client
      .delete(object, { gracePeriodSeconds: 0, propagationPolicy: 'Background' })
      .catch((error: unknown) => {
        if (!isNotFound(error) && !isConflict(error)) throw error;
      });
  }

  async close(): Promise<void> {
    try {
      for (const object of this.cluster.isShared ? this.#created : []) await this.discard(object);
    } finally {
      if (this.#directory) rmSync(this.#directory, { recursive: true, force: true });
      this.connection.close();
    }
  }
}
