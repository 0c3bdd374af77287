import { ApiClient, type ClientSettings, type Logger } from '@keelson/client';
import { sleep } from '@keelson/timing';
import { findConventionalCertificate, followCertificate } from '@keelson/tls';
import type { Registry } from 'prom-client';
import { admissionHandler } from './admission/review.js';
import { certificatesManager, trustTargetsOf } from './certificates/injection.js';
import { SelfManagedCertificate } from './certificates/self-managed.js';
import { secretNameOf, serviceNameOf } from './configurations.js';
import { conversionHandler } from './conversion-review.js';
import { conversionPath, type WebhookDefinitions } from './definition.js';
import type { WebhookOptions } from './options.js';
import { WebhookServer } from './server/server.js';

export interface WebhookTools {
  settings: ClientSettings;
  registry: Registry;
  log: Logger;
}

/** One manager's webhook server, with its certificate. */
export class WebhookService {
  /** Once it is listening. */
  url: string | undefined;
  readonly #definitions: WebhookDefinitions;
  readonly #options: WebhookOptions;
  readonly #tools: WebhookTools;
  readonly #server: WebhookServer;
  #certificate: { stop(): Promise<void> | void } | undefined;
  #starting: Promise<unknown> | undefined;
  #isStopping = false;

  constructor(definitions: WebhookDefinitions, options: WebhookOptions, tools: WebhookTools) {
    const { settings, log } = tools;
    const handlers = new Map(
      definitions.admissions.map((each) => [each.path, admissionHandler(each, settings, log)]),
    );
    if (definitions.conversions.length > 0)
      handlers.set(conversionPath, conversionHandler(definitions.conversions, log));
    this.#definitions = definitions;
    this.#options = options;
    this.#tools = tools;
    this.#server = new WebhookServer(handlers, tools);
  }

  /** Resolves to its URL, unless it was stopped first. */
  async start(address: { host: string | undefined; port: number }): Promise<string | undefined> {
    await (this.#starting = this.#startCertificate().then(async () => {
      if (this.#isStopping) return;
      this.url = await this.#server.listen(address.host, address.port);
      this.#tools.log.info({ url: this.url }, 'Serving webhooks');
    }));
    return this.url;
  }

  /** Serves for as long as traffic may still be routed here, and until `otherWork` no longer needs it. */
  async stop(otherWork: Promise<unknown>): Promise<void> {
    const { shutdownDelay = 5000 } = this.#options;
    this.#isStopping = true;
    this.#server.leave();
    await Promise.allSettled([otherWork, sleep(this.url === undefined ? 0 : shutdownDelay)]);
    await this.#certificate?.stop();
    await Promise.allSettled([this.#starting]);
    await Promise.all([this.#certificate?.stop(), this.#server.close()]);
  }

  async #startCertificate(): Promise<void> {
    const { settings, log } = this.#tools;
    const {
      name,
      namespace = settings.connection.config.namespace,
      hosts = [],
      certificateLifetime = 90 * 86_400_000,
    } = this.#options;
    const onChange = this.#server.useCertificate;
    const files = this.#options.certificate ?? findConventionalCertificate('webhook');
    if (files) {
      log.info({ directory: files.directory }, 'The webhook certificate is read from files');
      const followed = (this.#certificate = await followCertificate(files, {
        log,
        onChange,
        clock: settings.connection.clock,
      }));
      onChange(followed.current);
      return;
    }
    if (name === undefined) {
      throw new Error(
        'The webhooks have no certificate. Set webhooks.name, so that Keelson issues one, or webhooks.certificate to serve your own.',
      );
    }
    const { serviceName = serviceNameOf(name), configurationName = name } = this.#options;
    const service = `${serviceName}.${namespace}.svc`;
    const certificate = (this.#certificate = new SelfManagedCertificate({
      client: new ApiClient({ ...settings, fieldManager: certificatesManager }),
      secret: { namespace, name: secretNameOf(name) },
      targets: trustTargetsOf(this.#definitions, configurationName),
      hosts: [service, ...hosts],
      lifetime: certificateLifetime,
      clock: settings.connection.clock,
      log,
      onChange,
    }));
    await certificate.start();
  }
}
