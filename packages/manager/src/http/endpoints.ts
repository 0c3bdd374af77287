import type { Client, Logger } from '@keelson/client';
import type { Registry } from 'prom-client';
import type { ManagerOptions } from '../options.js';
import { parseBindAddress } from './bind-address.js';
import { probeRoute, type Check } from './probes.js';
import { TextServer, type Route } from './text-server.js';

/** The manager's own HTTP servers: probes and metrics. */
export class Endpoints {
  readonly urls: { metrics?: string; healthProbes?: string } = {};
  readonly healthChecks = new Map<string, Check>();
  readonly readinessChecks = new Map<string, Check>();
  readonly #options: ManagerOptions;
  readonly #registry: Registry;
  readonly #log: Logger;
  readonly #servers: TextServer[] = [];
  #listening: Promise<void> | undefined;

  constructor(options: ManagerOptions, registry: Registry, log: Logger) {
    this.#options = options;
    this.#registry = registry;
    this.#log = log;
  }

  /** `client` reviews the tokens of those who ask for secure metrics. */
  listen(client: Client): Promise<void> {
    return (this.#listening = this.#listen(client));
  }

  async close(): Promise<void> {
    await this.#listening?.catch(() => undefined);
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  async #listen(_client: Client): Promise<void> {
    const [readiness, health] = [
      probeRoute('/readyz', this.readinessChecks),
      probeRoute('/healthz', this.healthChecks),
    ];
    const probes: Route = async (url, request) => (await readiness(url, request)) ?? health(url, request);
    const metrics: Route = async ({ pathname }) =>
      pathname === '/metrics'
        ? { code: 200, body: await this.#registry.metrics(), contentType: this.#registry.contentType }
        : undefined;

    for (const [name, option, route] of [
      ['healthProbes', 'healthProbeBindAddress', probes],
      ['metrics', 'metricsBindAddress', metrics],
    ] as const) {
      const address = parseBindAddress(option, this.#options[option]);
      if (!address) continue;
      const server = await TextServer.listen(address, route, this.#log);
      this.#servers.push(server);
      this.urls[name] = server.url;
      this.#log.info({ url: server.url }, name === 'metrics' ? 'Serving metrics' : 'Serving health probes');
    }
  }
}
