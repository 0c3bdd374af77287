// How the server merges built-in types, which client-node's models do not say. A test compares these
// tables with a real server's OpenAPI documents.

/**
 * The keys of each list that is not atomic; a set has none.
 * A CRD cannot key a list by an optional field, so such lists are left out.
 */
export const listKeys: Record<string, Record<string, string[]>> = {
  APIServiceStatus: { conditions: ['type'] },
  AllocatedDeviceStatus: { conditions: ['type'] },
  CSIDriverSpec: { volumeLifecycleModes: [] },
  CSINodeSpec: { drivers: ['name'] },
  CertificateSigningRequestStatus: { conditions: ['type'] },
  Container: {
    env: ['name'],
    ports: ['containerPort', 'protocol'],
    volumeDevices: ['devicePath'],
    volumeMounts: ['mountPath'],
  },
  ContainerRestartRuleOnExitCodes: { values: [] },
  ContainerStatus: { allocatedResourcesStatus: ['name'], volumeMounts: ['mountPath'] },
  CustomResourceDefinitionStatus: { conditions: ['type'] },
  DaemonSetStatus: { conditions: ['type'] },
  DeploymentStatus: { conditions: ['type'] },
  Endpoint: { addresses: [] },
  EphemeralContainer: {
    env: ['name'],
    ports: ['containerPort', 'protocol'],
    volumeDevices: ['devicePath'],
    volumeMounts: ['mountPath'],
  },
  HorizontalPodAutoscalerStatus: { conditions: ['type'] },
  JSONSchemaProps: { 'x-kubernetes-validations': ['rule'] },
  MutatingWebhook: { matchConditions: ['name'] },
  NamespaceStatus: { conditions: ['type'] },
  NodeSpec: { podCIDRs: [] },
  NodeStatus: { addresses: ['type'], conditions: ['type'] },
  NonResourcePolicyRule: { nonResourceURLs: [], verbs: [] },
  ObjectMeta: { finalizers: [], ownerReferences: ['uid'] },
  PersistentVolumeClaimStatus: { conditions: ['type'] },
  PodDisruptionBudgetStatus: { conditions: ['type'] },
  PodFailurePolicyOnExitCodesRequirement: { values: [] },
  PodSpec: {
    containers: ['name'],
    ephemeralContainers: ['name'],
    hostAliases: ['ip'],
    imagePullSecrets: ['name'],
    initContainers: ['name'],
    resourceClaims: ['name'],
    schedulingGates: ['name'],
    topologySpreadConstraints: ['topologyKey', 'whenUnsatisfiable'],
    volumes: ['name'],
  },
  PodStatus: { conditions: ['type'], podIPs: ['ip'], resourceClaimStatuses: ['name'] },
  ReplicaSetStatus: { conditions: ['type'] },
  ReplicationControllerStatus: { conditions: ['type'] },
  ResourceClaimStatus: { reservedFor: ['uid'] },
  ResourcePolicyRule: { apiGroups: [], namespaces: [], resources: [], verbs: [] },
  ResourceRequirements: { claims: ['name'] },
  ResourceStatus: { resources: ['resourceID'] },
  ServiceCIDRStatus: { conditions: ['type'] },
  ServiceSpec: { ports: ['port', 'protocol'] },
  ServiceStatus: { conditions: ['type'] },
  StatefulSetStatus: { conditions: ['type'] },
  UncountedTerminatedPods: { failed: [], succeeded: [] },
  ValidatingAdmissionPolicyBindingSpec: { validationActions: [] },
  ValidatingAdmissionPolicySpec: { matchConditions: ['name'], variables: ['name'] },
  ValidatingAdmissionPolicyStatus: { conditions: ['type'] },
  ValidatingWebhook: { matchConditions: ['name'] },
};

/** A list key must be required or have a default. */
export const keyDefaults: Record<string, Record<string, string>> = {
  ContainerPort: { protocol: 'TCP' },
  LocalObjectReference: { name: '' },
  ServicePort: { protocol: 'TCP' },
};

export const atomicTypes = [
  'ConfigMapKeySelector',
  'CoreEndpointPort',
  'EndpointAddress',
  'EndpointPort',
  'FileKeySelector',
  'LabelSelector',
  'LocalObjectReference',
  'MatchResources',
  'NamedRuleWithOperations',
  'NodeSelector',
  'NodeSelectorTerm',
  'ObjectFieldSelector',
  'ObjectReference',
  'OwnerReference',
  'ParamKind',
  'ParamRef',
  'ResourceFieldSelector',
  'RoleRef',
  'ScopeSelector',
  'SecretKeySelector',
  'SecretReference',
  'ServiceBackendPort',
  'Subject',
  'TopologySelectorTerm',
  'TypedLocalObjectReference',
  'Variable',
];

export const atomicFields: Record<string, string[]> = {
  PodSpec: ['nodeSelector'],
  ReplicationControllerSpec: ['selector'],
  Scheduling: ['nodeSelector'],
  ServiceSpec: ['selector'],
};
