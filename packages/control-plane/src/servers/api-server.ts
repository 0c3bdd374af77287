import { versionOf } from '../binaries/version.js';
import type { Credentials } from '../credentials.js';
import { apiServerFlags } from './api-server-flags.js';
import type { Etcd } from './etcd.js';
import { onFreePort } from './free-port.js';
import { answersOk } from './probe.js';
import { ServerProcess } from './server-process.js';

interface ApiServerOptions {
  binary: string;
  etcd: Etcd;
  credentials: Credentials;
  flags: string[];
}

/** A kube-apiserver that keeps its port across restarts. */
export class ApiServer {
  readonly url: string;
  readonly #options: ApiServerOptions;
  readonly #version: string;
  readonly #port: number;
  #extraFlags: string[] = [];
  #process: ServerProcess | undefined;

  private constructor(options: ApiServerOptions, version: string, port: number) {
    this.url = `https://127.0.0.1:${port}`;
    this.#options = options;
    this.#version = version;
    this.#port = port;
  }

  static async start(options: ApiServerOptions): Promise<ApiServer> {
    const version = await versionOf(options.binary);
    return onFreePort(async (port) => {
      const server = new ApiServer(options, version, port);
      await server.launch();
      return server;
    });
  }

  /** Without `extraFlags`, it runs as it last did. */
  async launch(extraFlags = this.#extraFlags): Promise<void> {
    if (this.#process?.running) {
      throw new Error('The API server is already running. Call stopApiServer() first.');
    }
    const { binary, etcd, credentials, flags } = this.#options;
    const inputs = { port: this.#port, version: this.#version, etcd, files: credentials.files };
    this.#process = await ServerProcess.start({
      name: 'kube-apiserver',
      binary,
      flags: apiServerFlags(inputs, [...flags, ...extraFlags]),
      isReady: () => this.#isReady(),
    });
    this.#extraFlags = extraFlags;
  }

  async stop(): Promise<void> {
    await this.#process?.stop();
  }

  async #isReady(): Promise<boolean> {
    const { authority, adminToken } = this.#options.credentials;
    const options = { ca: authority.cert, headers: { authorization: `Bearer ${adminToken}` } };
    // /readyz covers the built-in RBAC roles, but not the namespaces.
    return (
      (await answersOk(`${this.url}/readyz`, options)) &&
      answersOk(`${this.url}/api/v1/namespaces/default`, options)
    );
  }
}
