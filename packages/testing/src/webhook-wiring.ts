import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isNotFound, jsonPatch, toError, type Client } from '@keelson/client';
import { interiorOf, type Manager } from '@keelson/manager';
import { ConfigMap, CustomResourceDefinition } from '@keelson/resource/kinds';
import {
  configurationsOf,
  conversionPath,
  crdNameOf,
  definitionsOf,
  isWebhook,
  issueAuthority,
  issueServing,
  type CertificateFiles,
  type Configuration,
  type WebhookDefinitions,
} from '@keelson/webhook';
import { eventually } from './eventually.js';

const sentinelLabel = 'keelson.dev/webhook-sentinel';
const sentinelName = 'sentinel.webhooks.keelson.dev';

/** Points an API server at webhooks that are served on this machine. */
export class WebhookWiring {
  readonly certificate: CertificateFiles;
  readonly #client: Client;
  readonly #namespace: string;
  readonly #host: string;
  readonly #caBundle: string;
  #configurations: Configuration[] = [];

  private constructor(
    client: Client,
    place: { namespace: string; directory: string; host: string },
    ca: string,
  ) {
    this.certificate = { directory: place.directory };
    this.#client = client;
    this.#namespace = place.namespace;
    this.#host = place.host;
    this.#caBundle = Buffer.from(ca).toString('base64');
  }

  /** `namespace` stands for the operator's own, and names the configurations. `host` is how the API server reaches this machine. */
  static async create(
    client: Client,
    place: { namespace: string; directory: string; host: string },
  ): Promise<WebhookWiring> {
    const lifetime = 365 * 86_400_000;
    const authority = await issueAuthority({ name: 'keelson-test-ca', lifetime });
    const { cert, key } = await issueServing(authority, { hosts: [place.host], lifetime });
    mkdirSync(place.directory, { recursive: true });
    writeFileSync(join(place.directory, 'tls.crt'), cert);
    writeFileSync(join(place.directory, 'tls.key'), key, { mode: 0o600 });
    return new WebhookWiring(client, place, authority.cert);
  }

  /** Keeps the server wired to a manager's webhooks for as long as it serves them. */
  attach(manager: Manager): void {
    const { hooks, components } = interiorOf(manager);
    hooks.onWebhooks = (url) =>
      this.connect(definitionsOf(components.filter(isWebhook)), Number(new URL(url).port));
    hooks.onDrained = () => this.disconnect();
  }

  /** Resolves once the API server calls them. */
  async connect({ admissions, conversions }: WebhookDefinitions, port: number): Promise<void> {
    const host = this.#host.includes(':') ? `[${this.#host}]` : this.#host;
    const clientConfig = (path: string): { url: string; caBundle: string } => ({
      url: `https://${host}:${port}${path}`,
      caBundle: this.#caBundle,
    });
    for (const resource of conversions) {
      const value = {
        strategy: 'Webhook',
        webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig(conversionPath) },
      };
      const name = crdNameOf(resource);
      const crd = await this.#client.find(CustomResourceDefinition, { name });
      if (!crd)
        throw new Error(
          `The CRD ${name} is not installed, so its conversion cannot be wired. Add the resource to "crds".`,
        );
      await this.#client.patch(crd, jsonPatch([{ op: 'add', path: '/spec/conversion', value }]));
    }
    this.#configurations = configurationsOf(admissions, {
      name: this.#namespace,
      namespace: this.#namespace,
      clientConfig,
    });
    for (const configuration of this.#configurations) {
      const sentinel = this.#sentinelFor(configuration, clientConfig('/sentinel'));
      await this.#client.apply(
        { ...configuration, webhooks: [...(configuration.webhooks ?? []), sentinel] },
        { force: true },
      );
    }
    await this.#untilSentinels(true);
  }

  /** Resolves once the API server no longer calls the admission webhooks. A CRD goes on asking for its conversions. */
  async disconnect(): Promise<void> {
    for (const configuration of this.#configurations) {
      await this.#client.delete(configuration).catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
      });
    }
    await this.#untilSentinels(false);
    this.#configurations = [];
  }

  /** The server does not say when a configuration is in force. This entry refuses one marked ConfigMap for as long as it is. */
  #sentinelFor(
    { kind }: Configuration,
    clientConfig: object,
  ): NonNullable<Configuration['webhooks']>[number] {
    return {
      name: sentinelName,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig,
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
      objectSelector: { matchLabels: { [sentinelLabel]: `${this.#namespace}-${kind}` } },
    };
  }

  async #untilSentinels(areInForce: boolean): Promise<void> {
    for (const { kind } of this.#configurations) {
      const metadata = {
        namespace: this.#namespace,
        name: 'sentinel',
        labels: { [sentinelLabel]: `${this.#namespace}-${kind}` },
      };
      const check = async (): Promise<void> => {
        const answer = await this.#client.create(ConfigMap.make({ metadata }), { dryRun: true }).then(
          () => '',
          (error: unknown) => toError(error).message,
        );
        if (answer.includes(sentinelName) === areInForce) return;
        throw new Error(
          `The API server has not taken up the change to the ${kind} ${this.#namespace}. ${answer}`,
        );
      };
      await eventually(check, { interval: 10 });
    }
  }
}
