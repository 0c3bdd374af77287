import assert from 'node:assert/strict';
import { embedded, type KubeObject } from '@keelson/resource';
import { z } from 'zod';
import { applyChange, formatChange, listChanges } from '../../src/explore/changes.js';
import { findStandIn } from '../../src/explore/stand-ins.js';
import { shared } from './shared.js';

type Name = Parameters<typeof embedded>[0];

const labels = { app: 'a' };
const main = { name: 'main', image: 'app' };
const deployment = (pod: object, more: object = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [main], ...pod } },
    ...more,
  },
});
const inPod = (field: string) => (value: unknown) => deployment({ [field]: value });
const inContainer = (field: string) => (value: unknown) =>
  deployment({ containers: [{ ...main, [field]: value }] });
const asSpec = (apiVersion: string, kind: string) => (spec: unknown) => ({ apiVersion, kind, spec });

const places: [Name | [Name], (value: never) => object][] = [
  ['Affinity', inPod('affinity')],
  ['PodSecurityContext', inPod('securityContext')],
  ['PodDNSConfig', inPod('dnsConfig')],
  [['Volume'], inPod('volumes')],
  [['HostAlias'], inPod('hostAliases')],
  [['LocalObjectReference'], inPod('imagePullSecrets')],
  [['TopologySpreadConstraint'], inPod('topologySpreadConstraints')],
  ['SecurityContext', inContainer('securityContext')],
  ['Probe', inContainer('livenessProbe')],
  ['Lifecycle', inContainer('lifecycle')],
  [['EnvFromSource'], inContainer('envFrom')],
  [['ContainerPort'], inContainer('ports')],
  ['DeploymentStrategy', (strategy) => deployment({}, { strategy })],
  ['PodTemplateSpec', (template) => ({ apiVersion: 'v1', kind: 'PodTemplate', template })],
  ['JobSpec', asSpec('batch/v1', 'Job')],
  ['PersistentVolumeClaimSpec', asSpec('v1', 'PersistentVolumeClaim')],
  ['ServiceSpec', asSpec('v1', 'Service')],
  [['PolicyRule'], (rules) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', rules })],
];

export function describeStandIns(): void {
  for (const [type, place] of places)
    it(`are valid for ${String(type)}`, async () => {
      const field = Array.isArray(type) ? z.array(embedded(type[0])) : embedded(type);
      const changes = listChanges(z.object({ value: field.optional() }), {}, [], { resolve: findStandIn })
        // The server rightly refuses a pod without containers, which explore takes for a refusal.
        .filter(({ value }) => value !== undefined && JSON.stringify(value) !== '[]');
      assert.ok(changes.length > 0);
      for (const change of changes) {
        const { value } = applyChange({}, change) as { value: never };
        const object = {
          ...place(value),
          metadata: { namespace: shared.namespace, name: 'a' },
        } as KubeObject;
        await assert.doesNotReject(shared.env.client.create(object, { dryRun: true }), formatChange(change));
      }
    });
}
