import { assertDuration } from '@keelson/timing';
import type { CertificateFiles } from '@keelson/tls';

/** How a manager serves its webhooks. Without a webhook, no port is opened. */
export interface WebhookOptions {
  /**
   * The operator's name: that of its configurations, and the start of its Service's (`<name>-webhook`) and
   * Secret's (`<name>-webhook-certs`). Needed unless `certificate` is given. Default: the name in `leaderElection`.
   */
  name?: string | undefined;
  /** For an installation that renames the Service, as Helm and kustomize do. Default: `<name>-webhook`. */
  serviceName?: string | undefined;
  /** For an installation that renames the webhook configurations. Default: `name`. */
  configurationName?: string | undefined;
  /** Of the Service and the Secret. Default: the pod's own, or that of the kubeconfig's context. */
  namespace?: string | undefined;
  /** Default: `':9443'`. */
  bindAddress?: string | undefined;
  /** Serves these files, and leaves the CA's injection to whoever made them. Default: those at controller-runtime's path, else Keelson issues its own. */
  certificate?: CertificateFiles | undefined;
  /** DNS names and IP addresses for Keelson's own certificate, beside the Service's. */
  hosts?: readonly string[] | undefined;
  /** Of Keelson's own certificate, in milliseconds. It is replaced after two thirds of it. Default: 90 days. */
  certificateLifetime?: number | undefined;
  /** How long a stopping replica goes on serving while traffic moves away, in milliseconds. Default: 5 s. */
  shutdownDelay?: number | undefined;
  /** False to serve none, as when the operator runs outside its cluster. Default: true. */
  enabled?: boolean | undefined;
}

/** False if the options turn the server off. */
export function servesWebhooks({ enabled, bindAddress }: WebhookOptions): boolean {
  return enabled !== false && bindAddress !== '' && bindAddress !== '0';
}

export function assertWebhookOptions(options: WebhookOptions): void {
  const { certificateLifetime, shutdownDelay } = options;
  for (const option of ['name', 'serviceName', 'configurationName'] as const) {
    const name = options[option];
    if (name === undefined || /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/.test(name)) continue;
    throw new TypeError(
      `webhooks.${option} is ${JSON.stringify(name)}. Give lower-case letters, digits and "-".`,
    );
  }
  if (shutdownDelay !== 0) assertDuration('webhooks.shutdownDelay', shutdownDelay);
  if (certificateLifetime !== undefined && !(certificateLifetime >= 5000 && certificateLifetime <= 3.2e12)) {
    throw new RangeError(
      `webhooks.certificateLifetime is ${certificateLifetime}. Give milliseconds, from 5 s to 100 years.`,
    );
  }
}
