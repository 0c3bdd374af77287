// What client-node's models and paths do not say.
import type { ServedKind } from './client-node.js';

export const subResourceKinds: ServedKind[] = [
  { model: 'V1Scale', apiVersion: 'autoscaling/v1', scope: 'Namespaced' },
  { model: 'V1Eviction', apiVersion: 'policy/v1', scope: 'Namespaced' },
  { model: 'AuthenticationV1TokenRequest', apiVersion: 'authentication.k8s.io/v1', scope: 'Namespaced' },
];

/** Wanted although no kind refers to them. */
export const extraModels = ['V1Status', 'V1DeleteOptions'];

/** Written by hand in the main entry. */
export const handWritten = ['Condition', 'ManagedFieldsEntry', 'ObjectMeta', 'OwnerReference'];

/** Where two groups use one name, the less used type keeps its group. */
export const keepsGroup = new Set([
  'ApiextensionsV1ServiceReference',
  'ApiextensionsV1WebhookClientConfig',
  'ApiregistrationV1ServiceReference',
  'CoreV1EndpointPort',
  'CoreV1Event',
  'CoreV1EventSeries',
  'CoreV1ResourceClaim',
  'FlowcontrolV1Subject',
  'StorageV1TokenRequest',
]);

/** The models give these as strings, but a number is accepted too. */
export const quantities: Record<string, string[]> = {
  CSIStorageCapacity: ['capacity', 'maximumVolumeSize'],
  CapacityRequestPolicy: ['default', 'validValues'],
  CapacityRequestPolicyRange: ['max', 'min', 'step'],
  CapacityRequirements: ['requests'],
  ContainerStatus: ['allocatedResources'],
  Counter: ['value'],
  DeviceCapacity: ['value'],
  DeviceRequestAllocationResult: ['consumedCapacity'],
  EmptyDirVolumeSource: ['sizeLimit'],
  HPAScalingRules: ['tolerance'],
  LimitRangeItem: ['default', 'defaultRequest', 'max', 'maxLimitRequestRatio', 'min'],
  MetricTarget: ['averageValue', 'value'],
  MetricValueStatus: ['averageValue', 'value'],
  NodeStatus: ['allocatable', 'capacity'],
  Overhead: ['podFixed'],
  PersistentVolumeClaimStatus: ['allocatedResources', 'capacity'],
  PersistentVolumeSpec: ['capacity'],
  PodSpec: ['overhead'],
  ResourceFieldSelector: ['divisor'],
  ResourceQuotaSpec: ['hard'],
  ResourceQuotaStatus: ['hard', 'used'],
  ResourceRequirements: ['limits', 'requests'],
  VolumeResourceRequirements: ['limits', 'requests'],
};

/** The models give these as `any`, or as a stored object where a template is meant. */
export const fieldTypes: Record<string, string> = {
  'CustomResourceSubresources.status': 'Record<string, never>',
  'JSONSchemaProps.additionalItems': 'JSONSchemaProps | boolean',
  'JSONSchemaProps.additionalProperties': 'JSONSchemaProps | boolean',
  'JSONSchemaProps.items': 'JSONSchemaProps',
  'StatefulSetSpec.volumeClaimTemplates': 'Partial<PersistentVolumeClaimDraft>[]',
};
