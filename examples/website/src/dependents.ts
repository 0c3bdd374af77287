// What a Website should have, as pure functions. `own` adds the namespace and the owner reference.
import { createHash } from 'node:crypto';
import type { Draft } from 'keelson';
import { ConfigMap, Deployment, Service } from 'keelson/kinds';
import type { Website } from './api.js';

function labelsOf(site: Website): Record<string, string> {
  return { 'app.kubernetes.io/name': 'website', 'app.kubernetes.io/instance': site.metadata.name };
}

export function pageOf(site: Website): Draft<ConfigMap> {
  return ConfigMap.make({
    metadata: { name: site.metadata.name, labels: labelsOf(site) },
    data: { 'index.html': site.spec.html },
  });
}

export function serverOf(site: Website): Draft<Deployment> {
  const { name } = site.metadata;
  const labels = labelsOf(site);
  // A new page changes the pod template, so the Deployment rolls it out.
  const pageHash = createHash('sha256').update(site.spec.html).digest('hex');

  return Deployment.make({
    metadata: { name, labels },
    spec: {
      replicas: site.spec.replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { 'web.example.com/page-hash': pageHash } },
        spec: {
          containers: [
            {
              name: 'nginx',
              image: 'nginx:1.28-alpine',
              ports: [{ name: 'http', containerPort: 80 }],
              readinessProbe: { httpGet: { port: 'http' } },
              volumeMounts: [{ name: 'page', mountPath: '/usr/share/nginx/html' }],
            },
          ],
          volumes: [{ name: 'page', configMap: { name } }],
        },
      },
    },
  });
}

export function serviceOf(site: Website): Draft<Service> {
  return Service.make({
    metadata: { name: site.metadata.name, labels: labelsOf(site) },
    spec: { selector: labelsOf(site), ports: [{ name: 'http', port: 80, targetPort: 'http' }] },
  });
}
