import { tmpdir } from 'node:os';
import { issueClient, type KeyPair } from '@keelson/tls';
import type { Binaries } from './binaries/binaries.js';
import { findBinaries } from './binaries/find-binaries.js';
import { certificateLifetime, createCredentials, type Credentials } from './credentials.js';
import { writeKubeconfig } from './kubeconfig.js';
import { createOwnedDirectory, removeDirectory } from './owned-directory.js';
import { Relay } from './relay/relay.js';
import { ApiServer } from './servers/api-server.js';
import { startControllerManager } from './servers/controller-manager.js';
import { Etcd } from './servers/etcd.js';
import type { ServerProcess } from './servers/server-process.js';

export interface ControlPlaneOptions {
  /** Such as `1.34` or `1.34.3`. Ignored when `binaries` is given. */
  version?: string;
  /** Each replaces the default flag of the same name; feature gates are merged. */
  apiServerFlags?: string[];
  /** Default: what `findBinaries` finds. */
  binaries?: Binaries;
}

export interface KubeconfigOptions {
  /** Default: the API server itself. */
  server?: string;
  /** Default: the admin's. */
  token?: string;
  namespace?: string;
}

interface Parts {
  directory: string;
  binaries: Binaries;
  credentials: Credentials;
  etcd: Etcd;
  apiServer: ApiServer;
}

/**
 * A real etcd and kube-apiserver on loopback ports, with TLS and RBAC.
 *
 * @example
 * const plane = await ControlPlane.start();
 * console.log(`kubectl --kubeconfig ${plane.kubeconfig} get namespaces`);
 * await plane.stop();
 */
export class ControlPlane {
  readonly url: string;
  /** The PEM certificate that signed the server's. */
  readonly ca: string;
  /** The bearer token of `admin`, a member of `system:masters`. */
  readonly token: string;
  /** The path of the admin's kubeconfig. */
  readonly kubeconfig: string;
  /** A temporary folder, removed by `stop`. */
  readonly directory: string;
  readonly binaries: Binaries;

  readonly #credentials: Credentials;
  readonly #etcd: Etcd;
  readonly #apiServer: ApiServer;
  readonly #relays: Relay[] = [];
  readonly #controllerManagers: ServerProcess[] = [];
  #lastOperation: Promise<unknown> = Promise.resolve();
  #stopped: Promise<void> | undefined;

  private constructor({ directory, binaries, credentials, etcd, apiServer }: Parts) {
    this.url = apiServer.url;
    this.ca = credentials.authority.cert;
    this.token = credentials.adminToken;
    this.directory = directory;
    this.binaries = binaries;
    this.kubeconfig = this.#writeKubeconfig({});
    this.#credentials = credentials;
    this.#etcd = etcd;
    this.#apiServer = apiServer;
  }

  /** Resolves once the `default` namespace and the built-in RBAC roles exist. */
  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const binaries = options.binaries ?? (await findBinaries({ version: options.version }));
    const directory = await createOwnedDirectory(tmpdir(), 'keelson-control-plane');
    let etcd: Etcd | undefined;
    let apiServer: ApiServer | undefined;
    try {
      const credentials = await createCredentials(directory);
      etcd = await Etcd.start({ binary: binaries.etcd, directory, credentials });
      const flags = options.apiServerFlags ?? [];
      apiServer = await ApiServer.start({ binary: binaries.apiServer, etcd, credentials, flags });
      return new ControlPlane({ directory, binaries, credentials, etcd, apiServer });
    } catch (error) {
      await Promise.all([apiServer?.stop(), etcd?.stop()]);
      await removeDirectory(directory);
      throw error;
    }
  }

  issueClientCertificate(user: string, groups: string[] = []): Promise<KeyPair> {
    return issueClient(this.#credentials.authority, { user, groups, lifetime: certificateLifetime });
  }

  /** Writes a new file in `directory` and returns its path. */
  writeKubeconfig(options: KubeconfigOptions = {}): Promise<string> {
    return this.#inTurn('write a kubeconfig', () => this.#writeKubeconfig(options));
  }

  /** Kills the API server, as a crash would. etcd keeps running. */
  stopApiServer(): Promise<void> {
    return this.#inTurn('stop the API server', () => this.#apiServer.stop());
  }

  /** Uses the same port, etcd and keys. `extraFlags` last until the next `stopApiServer`. */
  startApiServer(extraFlags: string[] = []): Promise<void> {
    return this.#inTurn('start the API server', () => this.#apiServer.launch(extraFlags));
  }

  /**
   * Saves etcd's state; open connections survive. The returned function goes back to that state, and so to
   * earlier resource versions, by restarting both servers. It can be called more than once.
   */
  async snapshot(): Promise<() => Promise<void>> {
    const backup = await this.#inTurn('take a snapshot', () => this.#etcd.backUp());
    return () =>
      this.#inTurn('restore a snapshot', async () => {
        await this.#apiServer.stop();
        await this.#etcd.restore(backup);
        await this.#apiServer.launch();
      });
  }

  /** `token` goes into the relay's kubeconfig, and defaults to the admin's. */
  startRelay({ token = this.token }: { token?: string } = {}): Promise<Relay> {
    return this.#inTurn('start a relay', async () => {
      const relay = await Relay.start({
        upstream: this.url,
        ca: this.ca,
        serving: this.#credentials.serving,
        directory: this.directory,
        token,
      });
      this.#relays.push(relay);
      return relay;
    });
  }

  /**
   * Runs kube-controller-manager as the admin until `stop`, with just these controllers, such as
   * `['deployment', 'replicaset']`. They begin to act within about a second.
   */
  startControllerManager(controllers: readonly string[]): Promise<void> {
    return this.#inTurn('start the controller manager', async () => {
      const started = await startControllerManager(
        this.binaries,
        this.kubeconfig,
        this.#credentials,
        controllers,
      );
      this.#controllerManagers.push(started);
    });
  }

  /** Closes the relays, kills the servers and removes `directory`. Safe to repeat. */
  stop(): Promise<void> {
    this.#stopped ??= this.#lastOperation.then(async () => {
      await Promise.all(this.#relays.map((relay) => relay.close()));
      const servers = [...this.#controllerManagers, this.#apiServer, this.#etcd];
      await Promise.all(servers.map((server) => server.stop()));
      await removeDirectory(this.directory);
    });
    return this.#stopped;
  }

  #writeKubeconfig({ server = this.url, token = this.token, namespace }: KubeconfigOptions): string {
    return writeKubeconfig(this.directory, { server, ca: this.ca, token, namespace });
  }

  /** One operation at a time, so that a restart that overlaps `stop` cannot leave a process behind. */
  async #inTurn<T>(action: string, operation: () => T | Promise<T>): Promise<T> {
    if (this.#stopped) throw new Error(`Cannot ${action}: this control plane was stopped. Start a new one.`);
    const result = this.#lastOperation.then(operation);
    this.#lastOperation = result.catch(() => undefined);
    return result;
  }
}
