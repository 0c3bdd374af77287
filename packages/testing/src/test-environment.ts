import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, createLogger, isConflict, isNotFound, type Client, type Logger } from '@keelson/client';
import {
  activityOf,
  grantsFor,
  isComponent,
  Manager,
  type Component,
  type Declarations,
  type ManagerOptions,
} from '@keelson/manager';
import type { KubeObject } from '@keelson/resource';
import { Namespace } from '@keelson/resource/kinds';
import { isWebhook } from '@keelson/webhook';
import type { BackendOptions, TestCluster } from './backends/backend.js';
import { startCluster } from './backends/start-cluster.js';
import { installCrd, loadCrds, type CrdSource } from './crds.js';
import { eventually } from './eventually.js';
import { createAccount } from './service-account.js';
import { WebhookWiring } from './webhook-wiring.js';

export interface TestEnvironmentOptions extends BackendOptions {
  /** Installed before `start` resolves. */
  crds?: readonly CrdSource[] | undefined;
  /** For the client and the managers. Default: warnings and errors on stdout, or the level in `LOG_LEVEL`. */
  log?: Logger | undefined;
}

export interface RunOptions extends ManagerOptions {
  /** Runs as a ServiceAccount with exactly the RBAC that `keelson generate` gives the components. Default: false, as an admin. */
  rbac?: boolean | undefined;
}

/**
 * A real API server, a client for it, and the managers that a test runs.
 *
 * @example
 * const env = await TestEnvironment.start({ crds: [Website] });
 * await env.run(new WebsiteReconciler());
 * await env.client.create(site);
 * await env.settled();
 * await env.stop();
 */
export class TestEnvironment {
  /** An admin's client with no cache. */
  readonly client: Client;
  /** A path, for `kubectl` or `connect`. */
  readonly kubeconfig: string;
  /** What the managers log to. */
  readonly log: Logger;
  readonly #cluster: TestCluster;
  readonly #managers = new Set<Manager>();
  /** What has to go again from a cluster that outlives this environment. */
  readonly #created: KubeObject[] = [];
  #directory: string | undefined;
  #stopping: Promise<void> | undefined;

  private constructor(cluster: TestCluster, client: Client, log: Logger) {
    this.client = client;
    this.kubeconfig = cluster.kubeconfig;
    this.#cluster = cluster;
    this.log = log;
  }

  /** It never touches your own cluster unless the `existing` backend is asked for. */
  static async start(options: TestEnvironmentOptions = {}): Promise<TestEnvironment> {
    const { log = createLogger('warn') } = options;
    const crds = await loadCrds(options.crds ?? []);
    const cluster = await startCluster(options);
    let client: Client | undefined;
    try {
      client = await connect({
        kubeconfig: cluster.kubeconfig,
        fieldManager: 'keelson-test',
        droppedFields: 'error',
        log,
      });
      const env = new TestEnvironment(cluster, client, log);
      await env.client.find(Namespace, { name: 'default' });
      await env.installCrds(crds);
      return env;
    } catch (error) {
      await client?.close();
      await cluster.stop();
      throw error;
    }
  }

  /** Installs or updates CRDs, and resolves once they are served. They stay on an existing cluster. */
  async installCrds(sources: readonly CrdSource[]): Promise<void> {
    await Promise.all((await loadCrds(sources)).map((crd) => installCrd(this.client, crd)));
  }

  /** Resolves to the name of a new namespace. On an existing cluster, `stop` deletes it. */
  async createNamespace(): Promise<string> {
    const namespace = await this.client.create(Namespace.make({ metadata: { generateName: 'test-' } }));
    this.#created.push(namespace);
    return namespace.metadata.name;
  }

  /** Starts a new manager for the components, with the options that come last. `stop` stops it. */
  async run(...given: Component[] | [...Component[], RunOptions]): Promise<Manager> {
    this.#assertRunning();
    const last = given.at(-1);
    const options =
      last && !isComponent(last) && Object.getPrototypeOf(last) === Object.prototype ? last : undefined;
    const components = (options ? given.slice(0, -1) : given) as Component[];
    const { rbac, ...managerOptions } = options ?? {};
    if (rbac && (managerOptions.kubeconfig ?? managerOptions.context) !== undefined)
      throw new TypeError(
        '"rbac: true" connects as an account of its own. Leave out kubeconfig and context.',
      );
    const wiring = await this.#wiringFor(components, managerOptions);
    if (wiring)
      managerOptions.webhooks = {
        bindAddress: '127.0.0.1:0',
        shutdownDelay: 0,
        ...managerOptions.webhooks,
        certificate: wiring.certificate,
      };
    const manager = new Manager({
      log: this.log,
      shutdownGracePeriod: 2000,
      droppedFields: 'error',
      ...managerOptions,
      kubeconfig: rbac
        ? await this.#accountFor({ components, options: managerOptions })
        : (managerOptions.kubeconfig ?? this.kubeconfig),
    });
    this.#assertRunning();
    for (const component of components) manager.add(component);
    wiring?.attach(manager);
    this.#managers.add(manager);
    await manager.start();
    return manager;
  }

  /**
   * Waits until, twice in a row, every informer has what a fresh list shows and nothing is queued, running
   * or in error backoff. A future `requeueAfter` does not count. After `timeout` (default: 10 s) it rejects
   * with what is still busy.
   */
  async settled({ timeout = 10_000 }: { timeout?: number } = {}): Promise<void> {
    const assertQuiet = async (): Promise<void> => {
      const busy = (await Promise.all([...this.#managers].map(activityOf))).flat();
      if (busy.length === 0) return;
      const more = busy.length > 20 ? [`and ${busy.length - 20} more`] : [];
      const lacksRights =
        this.#directory !== undefined && busy.some((line) => line.includes(' is forbidden: User '));
      const advice = lacksRights
        ? ['Declare that request in the reconciler: permissions = [allow(Kind, [verb])].']
        : [];
      throw new Error(
        [`The operator did not settle within ${timeout} ms:`, ...busy.slice(0, 20), ...more, ...advice].join(
          '\n  ',
        ),
      );
    };
    await eventually(() => assertQuiet().then(assertQuiet), { timeout, interval: 10 });
  }

  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop());
  }

  #assertRunning(): void {
    if (this.#stopping) throw new Error('This test environment has stopped. Start a new one.');
  }

  /** Resolves to the kubeconfig of an account with the rights that `keelson generate` would give. */
  async #accountFor(declarations: Declarations): Promise<string> {
    const namespace = await this.createNamespace();
    const directory = this.#scratchFolder();
    const grants = grantsFor(declarations, namespace);
    const { kubeconfig, created } = await createAccount({
      client: this.client,
      kubeconfig: this.kubeconfig,
      namespace,
      directory,
      grants,
    });
    this.#created.push(...created);
    return kubeconfig;
  }

  async #wiringFor(
    components: Component[],
    { webhooks = {} }: ManagerOptions,
  ): Promise<WebhookWiring | undefined> {
    if (!components.some(isWebhook) || webhooks.enabled === false) return undefined;
    const [host = this.#cluster.loopback] = webhooks.hosts ?? [];
    if (host === undefined) {
      throw new Error(
        "This backend's API server cannot reach this machine's loopback. Use the local backend, or pass webhooks: { hosts: [address], bindAddress }.",
      );
    }
    const namespace = await this.createNamespace();
    return WebhookWiring.create(this.client, {
      namespace,
      host,
      directory: join(this.#scratchFolder(), namespace),
    });
  }

  #scratchFolder(): string {
    return (this.#directory ??= mkdtempSync(join(tmpdir(), 'keelson-environment-')));
  }

  async #stop(): Promise<void> {
    try {
      await Promise.all([...this.#managers].map((manager) => manager.stop()));
      for (const object of this.#cluster.isShared ? this.#created : []) {
        await this.client.delete(object).catch((error: unknown) => {
          // 409: it is terminating already.
          if (!isNotFound(error) && !isConflict(error)) throw error;
        });
      }
    } finally {
      if (this.#directory) rmSync(this.#directory, { recursive: true, force: true });
      await this.client.close();
      await this.#cluster.stop();
    }
  }
}
