import { jsonPatch, type JsonPatchOperation, type Patch } from '@keelson/client';
import type { KindRef, StoredObject } from '@keelson/resource';
import { crdNameOf, type WebhookDefinitions } from '../definition.js';

/** An object that tells the API server which CAs to trust. */
export interface TrustTarget {
  kind: KindRef;
  name: string;
}

interface ClientConfig {
  caBundle?: string;
  service?: { name: string; namespace: string };
}

interface Trusting extends StoredObject {
  webhooks?: { clientConfig: ClientConfig }[];
  spec?: { conversion?: { webhook?: { clientConfig?: ClientConfig } } };
}

export function trustTargetsOf(
  { admissions, conversions }: WebhookDefinitions,
  configurationName: string,
): TrustTarget[] {
  const kinds = new Set(
    admissions.map(({ isMutating }) =>
      isMutating ? 'MutatingWebhookConfiguration' : 'ValidatingWebhookConfiguration',
    ),
  );
  const clusterKind = (group: string, kind: string): KindRef => ({
    apiVersion: `${group}.k8s.io/v1`,
    kind,
    scope: 'Cluster',
  });
  return [
    ...[...kinds].map((kind) => ({
      kind: clusterKind('admissionregistration', kind),
      name: configurationName,
    })),
    ...conversions.map((resource) => ({
      kind: clusterKind('apiextensions', 'CustomResourceDefinition'),
      name: crdNameOf(resource),
    })),
  ];
}

export const certificatesManager = 'keelson-certificates';

/** Sets `caBundle` wherever it differs, under an optimistic lock, and touches nothing else. */
export function injection(
  { metadata, webhooks = [], spec }: Trusting,
  bundle: string,
  hosts: readonly string[],
): Patch | undefined {
  const value = Buffer.from(bundle).toString('base64');
  const conversion = spec?.conversion?.webhook?.clientConfig;
  // Two installations can share a CRD. Only the one whose Service converts it may inject its CA.
  const isOthers =
    conversion?.service && !hosts.includes(`${conversion.service.name}.${conversion.service.namespace}.svc`);
  const places = [
    ...webhooks.map(({ clientConfig }, position) => ({ parent: `/webhooks/${position}`, clientConfig })),
    { parent: '/spec/conversion/webhook', clientConfig: isOthers ? undefined : conversion },
  ];
  const changes = places.flatMap(({ parent, clientConfig }): JsonPatchOperation[] =>
    clientConfig && clientConfig.caBundle !== value
      ? [{ op: 'add', path: `${parent}/clientConfig/caBundle`, value }]
      : [],
  );
  // While another manager owns a CRD's caBundle, the server refuses the apply that removes its conversion webhook.
  const owned = (metadata.managedFields ?? []).findIndex(({ manager }) => manager === certificatesManager);
  if (changes.length === 0 && conversion && !isOthers && owned >= 0)
    changes.push({ op: 'remove', path: `/metadata/managedFields/${owned}` });
  const lock: JsonPatchOperation = {
    op: 'replace',
    path: '/metadata/resourceVersion',
    value: metadata.resourceVersion,
  };
  return changes.length > 0 ? jsonPatch([lock, ...changes]) : undefined;
}
