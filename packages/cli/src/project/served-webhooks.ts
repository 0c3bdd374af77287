import { resolveWebhookOptions } from '@keelson/manager';
import { groupOf, isSameGroupKind, needsConversion } from '@keelson/resource';
import {
  definitionsOf,
  isWebhook,
  servesWebhooks,
  type WebhookDefinitions,
  type WebhookOptions,
} from '@keelson/webhook';
import type { Operator } from './load-operator.js';

export interface ServedWebhooks extends WebhookDefinitions {
  options: WebhookOptions;
  port: number;
}

/** `undefined` if the operator has none, or turns them off. */
export function servedWebhooksOf(operator: Operator): ServedWebhooks | undefined {
  const webhooks = operator.components.filter(isWebhook);
  const options = resolveWebhookOptions(operator.options);
  if (webhooks.length === 0 || !servesWebhooks(options)) return undefined;
  const port = Number(options.bindAddress?.split(':').at(-1) ?? 9443);
  return { ...definitionsOf(webhooks), options, port };
}

/** Throws for versions that nothing would convert, as every request for one of them would fail. */
export function assertConverted({ resources }: Operator, webhooks: ServedWebhooks | undefined): void {
  const { conversions = [] } = webhooks ?? {};
  for (const resource of resources) {
    const { kind, apiVersion } = resource;
    const isConverted = conversions.some((each) => isSameGroupKind(each, resource));
    if (isConverted === needsConversion(resource)) continue;
    const version = apiVersion.split('/').at(-1) ?? '';
    throw new Error(
      isConverted
        ? `"resources" has one version of ${kind}, whose ConversionWebhook has several. List the result of defineVersions.`
        : `${kind} has versions to convert, but no ConversionWebhook serves it. Run "npx keelson create webhook --group ${groupOf(resource)} --version ${version} --kind ${kind} --conversion", and leave webhooks enabled.`,
    );
  }
}
