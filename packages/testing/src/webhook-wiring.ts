import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonPatch, type Client } from '@keelson/client';
import type { Component, ManagerHooks } from '@keelson/manager';
import { CustomResourceDefinition } from '@keelson/resource/kinds';
import { toError } from '@keelson/timing';
import { issueAuthority, issueServing, type CertificateFiles } from '@keelson/tls';
import {
  configurationsOf,
  conversionOf,
  crdNameOf,
  definitionsOf,
  isWebhook,
  type Configuration,
  type Conversion,
  type Destination,
  type WebhookDefinitions,
} from '@keelson/webhook';
import { changeCrd } from './change-crd.js';
import { eventually } from './eventually.js';
import { ignoreNotFound } from './ignore-not-found.js';

const sentinelLabel = 'keelson.dev/webhook-sentinel';
const sentinelName = 'sentinel.webhooks.keelson.dev';

interface Place {
  /** Stands for the operator's own namespace, and names the configurations. */
  namespace: string;
  directory: string;
  /** How the API server reaches this machine. */
  host: string;
  /** Opens a port of this machine's loopback at `host`, where that takes a step. */
  expose?: ((port: number) => Promise<void>) | undefined;
}

/** Points an API server at webhooks that are served on this machine. */
export class WebhookWiring {
  readonly certificate: CertificateFiles;
  readonly #client: Client;
  readonly #namespace: string;
  readonly #host: string;
  readonly #expose: Place['expose'];
  readonly #caBundle: string;
  #configurations: Configuration[] = [];
  /** A new id for each `connect`, so that an earlier call's sentinel is not mistaken for the current one. */
  #round = '';
  /** By the CRD's name. */
  readonly #conversions = new Map<string, { before: Conversion | undefined; url: string | undefined }>();

  private constructor(client: Client, place: Place, ca: string) {
    this.certificate = { directory: place.directory };
    this.#client = client;
    this.#namespace = place.namespace;
    this.#host = place.host;
    this.#expose = place.expose;
    this.#caBundle = Buffer.from(ca).toString('base64');
  }

  /** Issues a serving certificate for `host`, and writes it into `directory`. */
  static async create(client: Client, place: Place): Promise<WebhookWiring> {
    const lifetime = 365 * 86_400_000;
    const authority = await issueAuthority({ name: 'keelson-test-ca', lifetime });
    const { cert, key } = await issueServing(authority, { hosts: [place.host], lifetime });
    mkdirSync(place.directory, { recursive: true });
    writeFileSync(join(place.directory, 'tls.crt'), cert);
    writeFileSync(join(place.directory, 'tls.key'), key, { mode: 0o600 });
    return new WebhookWiring(client, place, authority.cert);
  }

  /** Keeps the server wired to a manager's webhooks for as long as it serves them. */
  hooksFor(components: readonly Component[]): ManagerHooks {
    return {
      onWebhooks: (url) =>
        this.connect(definitionsOf(components.filter(isWebhook)), Number(new URL(url).port)),
      onDrained: () => this.disconnect(),
    };
  }

  /** The `spec.conversion` of a CRD whose webhook is served on that port. */
  conversionAt(port: number): Conversion {
    return conversionOf(this.#destination(port));
  }

  /** Resolves once the API server calls the webhooks, in place of those of an earlier call. */
  async connect({ admissions, conversions }: WebhookDefinitions, port: number): Promise<void> {
    await this.#expose?.(port);
    for (const resource of conversions) await this.#connectConversion(crdNameOf(resource), port);
    await this.#removeConfigurations();
    const destination = this.#destination(port);
    this.#round = randomUUID().slice(0, 8);
    this.#configurations = configurationsOf(admissions, destination);
    for (const configuration of this.#configurations) {
      const sentinel = this.#sentinelFor(configuration, destination.clientConfig('/sentinel'));
      await this.#client.apply(
        { ...configuration, webhooks: [sentinel, ...(configuration.webhooks ?? [])] },
        { force: true },
      );
    }
    await this.#untilSentinels(true);
  }

  /** Resolves once the API server no longer calls the webhooks. */
  async disconnect(): Promise<void> {
    await this.#removeConfigurations();
    // The server refuses a URL beside a Service, so a CRD that kept this one could not be installed again.
    for (const [name, { before, url }] of this.#conversions) {
      const crd = await this.#client.find(CustomResourceDefinition, { name });
      if (crd && crd.spec.conversion?.webhook?.clientConfig?.url === url)
        await this.#setConversion(crd, before);
    }
    this.#conversions.clear();
  }

  #destination(port: number): Destination {
    const host = this.#host.includes(':') ? `[${this.#host}]` : this.#host;
    return {
      name: this.#namespace,
      namespace: this.#namespace,
      clientConfig: (path) => ({ url: `https://${host}:${port}${path}`, caBundle: this.#caBundle }),
    };
  }

  async #connectConversion(name: string, port: number): Promise<void> {
    const crd = await this.#client.find(CustomResourceDefinition, { name });
    if (!crd)
      throw new Error(
        `The CRD ${name} is not installed, so its conversion cannot be wired. Add the resource to "crds".`,
      );
    const conversion = this.conversionAt(port);
    const { before = crd.spec.conversion } = this.#conversions.get(name) ?? {};
    this.#conversions.set(name, { before, url: conversion.webhook?.clientConfig?.url });
    await this.#setConversion(crd, conversion);
  }

  async #setConversion(
    crd: CustomResourceDefinition,
    value: Conversion = { strategy: 'None' },
  ): Promise<void> {
    const patch = jsonPatch([{ op: 'add', path: '/spec/conversion', value }]);
    await changeCrd(this.#client, crd, () => this.#client.patch(crd, patch));
  }

  async #removeConfigurations(): Promise<void> {
    for (const configuration of this.#configurations) {
      await this.#client.delete(configuration).catch(ignoreNotFound);
    }
    await this.#untilSentinels(false);
    this.#configurations = [];
  }

  /**
   * The server does not say when a configuration is in force. This entry refuses one marked object for as long as it
   * is. That is a PodTemplate, which the operator's own webhooks are unlikely to refuse first.
   */
  #sentinelFor(
    { kind }: Configuration,
    clientConfig: object,
  ): NonNullable<Configuration['webhooks']>[number] {
    return {
      name: sentinelName,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig,
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['podtemplates'], operations: ['CREATE'] }],
      objectSelector: { matchLabels: { [sentinelLabel]: `${this.#round}-${kind}` } },
    };
  }

  async #untilSentinels(areInForce: boolean): Promise<void> {
    for (const { kind } of this.#configurations) {
      const labels = { [sentinelLabel]: `${this.#round}-${kind}` };
      const marked = {
        apiVersion: 'v1',
        kind: 'PodTemplate',
        metadata: { namespace: this.#namespace, name: 'sentinel', labels },
        template: { spec: { containers: [{ name: 'none', image: 'none' }] } },
      };
      const check = async (): Promise<void> => {
        const answer = await this.#client.create(marked, { dryRun: true }).then(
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
