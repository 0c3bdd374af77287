import { rbacObjects, grantsFor } from '@keelson/manager';
import type { KubeObject } from '@keelson/resource';
import { Namespace, ServiceAccount } from '@keelson/resource/kinds';
import type { Operator } from '../project/load-operator.js';
import type { Project } from '../project/project.js';
import { deploymentOf } from './deployment.js';
import { crdOf, deployedWebhooksOf, webhookManifests } from './webhooks.js';

/** The objects of each folder under `config/`, by file. In this order they can be applied. */
export type Manifests = Record<string, Record<string, KubeObject[]>>;

export function manifestsOf(project: Project, operator: Operator): Manifests {
  const { name, namespace } = project;
  const labels = { 'app.kubernetes.io/name': name };
  const webhooks = deployedWebhooksOf(project, operator);
  const crds = operator.resources.map((resource) => crdOf(resource, webhooks));
  const repeated = crds.find(
    (crd, position) => crds.findIndex(({ metadata }) => metadata.name === crd.metadata.name) !== position,
  );
  if (repeated)
    throw new Error(`"resources" has two entries for ${repeated.metadata.name ?? ''}. List each kind once.`);

  // A namespace that the user chose may hold other workloads, which an uninstall must not take with it.
  const ownsNamespace = namespace === `${name}-system`;
  const security = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  return {
    namespace: ownsNamespace
      ? { namespace: [Namespace.make({ metadata: { name: namespace, labels: { ...labels, ...security } } })] }
      : {},
    crd: Object.fromEntries(crds.map((crd) => [`${crd.spec.group}_${crd.spec.names.plural}`, [crd]])),
    rbac: {
      'service-account': [ServiceAccount.make({ metadata: { name, namespace, labels } })],
      roles: rbacObjects(grantsFor(operator, namespace), { name, namespace, labels }),
    },
    manager: { deployment: [deploymentOf(project, operator, labels, webhooks)] },
    // Last, or a webhook that nothing serves yet could refuse the objects above.
    webhook: webhooks ? webhookManifests(webhooks, labels) : {},
  };
}
