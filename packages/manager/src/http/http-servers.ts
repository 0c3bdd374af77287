import type { Client, Logger } from '@keelson/client';
import type { Registry } from 'prom-client';
import type { Inspected } from '../inspector/overview.js';
import { parseInspectorAddress, type ManagerOptions } from '../options.js';
import { parseBindAddress } from './bind-address.js';
import { Checks } from './checks.js';
import { serveMetrics } from './metrics-server.js';
import { probeRoute } from './probes.js';
import { TextServer } from './text-server.js';

/** The manager's own HTTP servers: probes, metrics and the inspector. */
export class HttpServers {
  readonly urls: { metrics?: string; healthProbes?: string; inspector?: string } = {};
  readonly healthChecks: Checks;
  readonly readinessChecks: Checks;
  readonly #options: ManagerOptions;
  readonly #registry: Registry;
  readonly #log: Logger;
  readonly #servers: Pick<TextServer, 'close'>[] = [];
  #listening: Promise<void> | undefined;

  constructor(options: ManagerOptions, registry: Registry, log: Logger) {
    this.#options = options;
    this.#registry = registry;
    this.#log = log;
    this.healthChecks = new Checks(log.child({ probe: 'healthz' }));
    this.readinessChecks = new Checks(log.child({ probe: 'readyz' }));
  }

  /** `client` reviews the tokens of those who ask for secure metrics. */
  listen(client: Client, inspected: Inspected): Promise<void> {
    return (this.#listening = this.#serveProbes()
      .then(() => this.#serveMetrics(client))
      .then(() => this.#serveInspector(inspected)));
  }

  async close(): Promise<void> {
    await this.#listening?.catch(() => undefined);
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  async #serveProbes(): Promise<void> {
    const address = parseBindAddress('healthProbeBindAddress', this.#options.healthProbeBindAddress);
    if (!address) return;
    const route = probeRoute({ healthz: this.healthChecks, readyz: this.readinessChecks });
    const server = await TextServer.listen(address, route, this.#log);
    this.#servers.push(server);
    this.urls.healthProbes = server.url;
    this.#log.info({ url: server.url }, 'Serving health probes');
  }

  async #serveMetrics(client: Client): Promise<void> {
    const address = parseBindAddress('metricsBindAddress', this.#options.metricsBindAddress);
    if (!address) return;
    const server = await serveMetrics(address, this.#options, {
      registry: this.#registry,
      client,
      log: this.#log,
    });
    this.#servers.push(server);
    this.urls.metrics = server.url;
    this.#log.info({ url: server.url }, 'Serving metrics');
  }

  async #serveInspector(inspected: Inspected): Promise<void> {
    const address = parseInspectorAddress(this.#options);
    if (!address) return;
    const { inspectorRoute } = await import('../inspector/route.js');
    const server = await TextServer.listen(address, inspectorRoute(inspected, address.host), this.#log);
    this.#servers.push(server);
    this.urls.inspector = server.url;
    this.#log.info({ url: server.url }, 'Serving the inspector');
  }
}
