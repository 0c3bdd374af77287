export { followCertificate, type CertificateFiles, type FollowedCertificate } from './certificates/follow.js';
export { issueAuthority, issueServing } from './certificates/issue.js';
export { type KeyPair } from './certificates/key-pair.js';
export type {
  AdmissionContext,
  FieldError,
  MutationContext,
  Unsaved,
  UserInfo,
  Verdict,
} from './admission/types.js';
export { MutatingWebhook, ValidatingWebhook } from './admission/webhooks.js';
export { trustTargetsOf } from './certificates/injection.js';
export { secretKind } from './certificates/self-managed.js';
export {
  configurationsOf,
  conversionOf,
  secretNameOf,
  serviceNameOf,
  type Configuration,
  type Conversion,
  type Destination,
} from './configurations.js';
export { ConversionWebhook } from './conversion-webhook.js';
export { crdNameOf, definitionsOf, isWebhook, type Webhook, type WebhookDefinitions } from './definition.js';
export { assertWebhookOptions, servesWebhooks, type WebhookOptions } from './options.js';
export { WebhookService } from './service.js';
export { urlOf } from './server/url.js';
