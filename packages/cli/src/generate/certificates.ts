import type { KubeObject } from '@keelson/resource';
import { secretNameOf } from '@keelson/webhook';
import { buildMetadata, type Release } from './release.js';

/** A Secret that the pod mounts, to serve it. */
export interface MountedCertificate {
  server: 'webhook' | 'metrics';
  service: string;
  secretName: string;
  directory: string;
  cert?: string | undefined;
  key?: string | undefined;
  /** What points the operator at it, unless its code does. */
  flag?: string;
}

export function listCertificates({
  name,
  webhookName,
  webhooks,
  certManager,
  metrics,
}: Release): MountedCertificate[] {
  const issued = (server: MountedCertificate['server'], prefix: string): MountedCertificate => ({
    server,
    service: `${prefix}-${server}`,
    // Not the name of Keelson's own Secret, which the pods of an earlier install would go on writing.
    secretName: `${prefix}-${server}-tls`,
    directory: `/certs/${server}`,
    flag: `--${server}-cert-path=/certs/${server}`,
  });
  const { certificate: stated, name: operator = '' } = webhooks?.options ?? {};
  const forWebhooks = issued('webhook', webhookName);
  return [
    ...(stated
      ? [
          {
            server: forWebhooks.server,
            service: forWebhooks.service,
            secretName: secretNameOf(operator),
            ...stated,
          },
        ]
      : []),
    ...(webhooks && !stated && certManager ? [forWebhooks] : []),
    ...(metrics === 'secure' && certManager ? [issued('metrics', name)] : []),
  ];
}

/** For the objects that need the webhooks' CA, where Keelson does not inject it. */
export function buildInjectionAnnotations(release: Release): Record<string, string> | undefined {
  const certificate = listCertificates(release).find(({ server }) => server === 'webhook');
  return certificate && { 'cert-manager.io/inject-ca-from': `${release.namespace}/${certificate.service}` };
}

export function buildIssuer(release: Release): KubeObject {
  return {
    apiVersion: 'cert-manager.io/v1',
    kind: 'Issuer',
    metadata: buildMetadata(release),
    ...{ spec: { selfSigned: {} } },
  };
}

export function buildCertificate(release: Release, { service, secretName }: MountedCertificate): KubeObject {
  const spec = {
    secretName,
    dnsNames: [`${service}.${release.namespace}.svc`],
    issuerRef: { kind: 'Issuer', name: release.name },
  };
  return {
    apiVersion: 'cert-manager.io/v1',
    kind: 'Certificate',
    metadata: { ...buildMetadata(release), name: service },
    ...{ spec },
  };
}
