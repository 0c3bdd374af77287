// The `website` mode of the Keelson operator. controller-runtime/website.go mirrors it.
import type { Context } from 'keelson';
import { ConfigMap, Deployment, Service } from 'keelson/kinds';
import { dataOf, hasStatus, statusOf } from './desired.js';
import type { Widget } from './widget.js';

export async function reconcileWebsite(widget: Widget, context: Context<Widget>): Promise<void> {
  const { own, prune, setStatus, setCondition } = context;
  const { name } = widget.metadata;
  const labels = { app: 'website', instance: name };
  const metadata = { name, labels };
  const container = {
    name: 'server',
    image: widget.spec.image,
    args: widget.spec.args,
    ports: [{ name: 'http', containerPort: 8080 }],
    readinessProbe: { httpGet: { port: 'http' } },
    volumeMounts: [{ name: 'page', mountPath: '/page' }],
  };
  const template = {
    metadata: { labels },
    spec: { containers: [container], volumes: [{ name: 'page', configMap: { name } }] },
  };
  await own(ConfigMap.make({ metadata, data: dataOf(widget) }));
  const server = await own(
    Deployment.make({ metadata, spec: { replicas: 2, selector: { matchLabels: labels }, template } }),
  );
  await own(
    Service.make({
      metadata,
      spec: { selector: labels, ports: [{ name: 'http', port: 80, targetPort: 'http' }] },
    }),
  );
  await prune();

  const message = `${server.status?.readyReplicas ?? 0} replicas are ready.`;
  setStatus(statusOf(widget));
  setCondition({ type: 'Applied', status: 'True', reason: 'Applied' });
  setCondition({ type: 'Ready', status: 'False', reason: 'RollingOut', message });
  if (!hasStatus(widget)) context.log.info({ revision: widget.spec.revision }, 'Converged');
}
