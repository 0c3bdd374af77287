import type { Draft } from '@keelson/resource';
import { Deployment, type Probe } from '@keelson/resource/kinds';
import type { Operator } from '../project/load-operator.js';
import type { Project } from '../project/project.js';
import { certificateMount, webhookPortName, type DeployedWebhooks } from './webhooks.js';

const probePort = 8081;
const metricsPort = 8443;

/** The flags of the operator's container. `generate` loads the code with them too, so the RBAC fits. */
export const deployedFlags = [
  '--leader-elect',
  `--health-probe-bind-address=:${probePort}`,
  `--metrics-bind-address=:${metricsPort}`,
  '--metrics-secure',
];

/** Meets the restricted Pod Security level. */
export function deploymentOf(
  project: Project,
  { options }: Operator,
  labels: Record<string, string>,
  webhooks: DeployedWebhooks | undefined,
): Draft<Deployment> {
  const { name, namespace, image, replicas, resources } = project;
  const { shutdownGracePeriod = 30_000 } = options;
  const stopsWithin = Math.max(shutdownGracePeriod, webhooks ? (webhooks.options.shutdownDelay ?? 5000) : 0);
  const certificate = webhooks && certificateMount(webhooks);
  const probe = (path: string, periodSeconds: number): Probe => ({
    httpGet: { path, port: 'probes' },
    periodSeconds,
    timeoutSeconds: 5,
  });
  const container = {
    name: 'manager',
    image,
    imagePullPolicy: 'IfNotPresent',
    args: deployedFlags,
    ports: [
      { name: 'probes', containerPort: probePort },
      { name: 'metrics', containerPort: metricsPort },
      ...(webhooks ? [{ name: webhookPortName, containerPort: webhooks.port }] : []),
    ],
    volumeMounts: certificate && [certificate.mount],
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
    metadata: { name, namespace, labels },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: name,
          // Longer than the manager's own, which leaves it time to release its Lease.
          terminationGracePeriodSeconds: Math.ceil(Math.min(stopsWithin, 3_600_000) / 1000) + 10,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [container],
          volumes: certificate && [certificate.volume],
        },
      },
    },
  });
}
