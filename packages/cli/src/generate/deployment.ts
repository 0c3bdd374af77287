import type { Draft } from '@keelson/resource';
import { Deployment, type Probe } from '@keelson/resource/kinds';
import { serviceNameOf } from '@keelson/webhook';
import { listCertificates } from './certificates.js';
import { buildMetadata, type Release } from './release.js';
import { webhookPortName } from './webhooks.js';

const probePort = 8081;
export const metricsPort = { name: 'metrics', port: 8443 };

/** The flags that do not depend on the code. `generate` loads the code with them, so the RBAC fits. */
export function listBasicFlags(metrics: Release['metrics']): string[] {
  const secure = metrics === 'secure' ? '--metrics-secure' : '--metrics-secure=false';
  return [
    '--leader-elect',
    `--health-probe-bind-address=:${probePort}`,
    ...(metrics === 'off' ? [] : [`--metrics-bind-address=:${metricsPort.port}`, secure]),
  ];
}

/** Meets the restricted Pod Security level. */
export function buildDeployment(release: Release): Draft<Deployment> {
  const { project, operator, webhooks, webhookName, labels, selector, metrics } = release;
  const { image, replicas, resources } = project;
  const { shutdownGracePeriod = 30_000 } = operator.options;
  const stopsWithin = Math.max(shutdownGracePeriod, webhooks ? (webhooks.options.shutdownDelay ?? 5000) : 0);
  const certificates = listCertificates(release);
  const mounted = certificates.length > 0 ? certificates : undefined;
  // Each name is an argument of its own, as kustomize renames only whole values.
  const names = [
    '--webhook-service-name',
    serviceNameOf(webhookName),
    '--webhook-configuration-name',
    webhookName,
  ];
  const probe = (path: string, periodSeconds: number): Probe => ({
    httpGet: { path, port: 'probes' },
    periodSeconds,
    timeoutSeconds: 5,
  });
  const container = {
    name: 'manager',
    image,
    imagePullPolicy: 'IfNotPresent',
    args: [
      ...listBasicFlags(metrics),
      ...(webhooks ? names : []),
      ...certificates.flatMap(({ flag }) => flag ?? []),
    ],
    ports: [
      { name: 'probes', containerPort: probePort },
      ...(metrics === 'off' ? [] : [{ name: metricsPort.name, containerPort: metricsPort.port }]),
      ...(webhooks ? [{ name: webhookPortName, containerPort: webhooks.port }] : []),
    ],
    volumeMounts: mounted?.map(({ server, directory }) => ({
      name: `${server}-certificate`,
      mountPath: directory,
      readOnly: true,
    })),
    livenessProbe: { ...probe('/healthz', 20), initialDelaySeconds: 15 },
    readinessProbe: probe('/readyz', 5),
    resources,
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
  };
  return Deployment.make({
    metadata: buildMetadata(release),
    spec: {
      replicas,
      selector: { matchLabels: selector },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: release.name,
          // Longer than the manager's own, which leaves it time to release its Lease.
          terminationGracePeriodSeconds: Math.ceil(Math.min(stopsWithin, 3_600_000) / 1000) + 10,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [container],
          volumes: mounted?.map(({ server, secretName, cert = 'tls.crt', key = 'tls.key' }) => ({
            name: `${server}-certificate`,
            secret: {
              secretName,
              items: [
                { key: 'tls.crt', path: cert },
                { key: 'tls.key', path: key },
              ],
            },
          })),
        },
      },
    },
  });
}
