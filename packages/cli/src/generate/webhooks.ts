import { posix } from 'node:path';
import { toCrd, type Draft, type KubeObject, type Resource } from '@keelson/resource';
import {
  Service,
  type CustomResourceDefinition,
  type Volume,
  type VolumeMount,
} from '@keelson/resource/kinds';
import {
  configurationsOf,
  conversionOf,
  secretNameOf,
  serviceNameOf,
  type Destination,
} from '@keelson/webhook';
import type { Operator } from '../project/load-operator.js';
import { assertName } from '../project/names.js';
import type { Project } from '../project/project.js';
import { assertConverted, servedWebhooksOf, type ServedWebhooks } from '../project/served-webhooks.js';

export interface DeployedWebhooks extends ServedWebhooks {
  destination: Destination;
  /** For the objects that need the CA, where Keelson does not inject it. */
  annotations: Record<string, string> | undefined;
}

export const webhookPortName = 'webhooks';

/** Throws for options under which the API server could not reach the deployed operator. */
export function deployedWebhooksOf(project: Project, operator: Operator): DeployedWebhooks | undefined {
  const webhooks = servedWebhooksOf(operator);
  assertConverted(operator, webhooks);
  if (!webhooks) return undefined;
  const { name, namespace = project.namespace, certificate, bindAddress = '' } = webhooks.options;
  assertName('webhooks.name', 'operator', name);
  if (namespace !== project.namespace)
    throw new Error(
      `webhooks.namespace is ${namespace}, but the pods run in ${project.namespace}. Leave it out.`,
    );
  if (webhooks.port === 0 || /^(localhost|127\.|\[::1\])/.test(bindAddress))
    throw new Error(
      `webhooks.bindAddress is ${bindAddress}, which no Service can reach. Give one such as ":9443".`,
    );
  if (certificate && !posix.isAbsolute(certificate.directory)) {
    throw new Error(
      `webhooks.certificate.directory is ${certificate.directory}, where no Secret can be mounted. Give an absolute path.`,
    );
  }
  const service = { name: serviceNameOf(name), namespace };
  return {
    ...webhooks,
    destination: { name, namespace, clientConfig: (path) => ({ service: { ...service, path } }) },
    annotations: certificate && { 'cert-manager.io/inject-ca-from': `${namespace}/${service.name}` },
  };
}

/** The files of `config/webhook`. No `caBundle` is set, so that applying them again keeps the injected one. */
export function webhookManifests(
  { admissions, destination, annotations }: DeployedWebhooks,
  labels: Record<string, string>,
): Record<string, KubeObject[]> {
  const service = Service.make({
    metadata: { name: serviceNameOf(destination.name), namespace: destination.namespace, labels },
    spec: { selector: labels, ports: [{ name: 'https', port: 443, targetPort: webhookPortName }] },
  });
  const configurations = configurationsOf(admissions, destination).map((each) => ({
    ...each,
    metadata: { ...each.metadata, labels, annotations },
  }));
  return { service: [service], configurations };
}

export function crdOf(
  resource: Resource,
  webhooks: DeployedWebhooks | undefined,
): Draft<CustomResourceDefinition> {
  const crd = toCrd(resource);
  if (!webhooks || !crd.spec.conversion) return crd;
  const { destination, annotations } = webhooks;
  if (annotations) crd.metadata.annotations = { ...crd.metadata.annotations, ...annotations };
  crd.spec.conversion = conversionOf(destination);
  return crd;
}

/** Puts the Secret where `webhooks.certificate` looks, if that is set. */
export function certificateMount({
  options,
  destination,
}: DeployedWebhooks): { volume: Volume; mount: VolumeMount } | undefined {
  if (!options.certificate) return undefined;
  const { directory, cert = 'tls.crt', key = 'tls.key' } = options.certificate;
  const name = 'webhook-certificate';
  const items = [
    { key: 'tls.crt', path: cert },
    { key: 'tls.key', path: key },
  ];
  return {
    volume: { name, secret: { secretName: secretNameOf(destination.name), items } },
    mount: { name, mountPath: directory, readOnly: true },
  };
}
