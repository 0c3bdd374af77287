// Kubernetes checks its built-in types in code, so a value that is made up from their schema would be invalid.
// These smaller schemas stand in for them, and each value that they suggest is valid whatever else is set.
import { guessEmbeddedType } from '@keelson/resource';
import * as z from 'zod';
import type { $ZodType } from 'zod/v4/core';

/** The values of a field in a stand-in. An `identity` is given to a new object, and never changed. */
export const choices = new WeakMap<$ZodType, { values: readonly unknown[]; isIdentity: boolean }>();

function build(values: readonly unknown[], isIdentity: boolean): z.ZodType {
  const schema = z.unknown();
  choices.set(schema, { values, isIdentity });
  return schema;
}
const oneOf = (...values: unknown[]): z.ZodType => build(values, false);
const identity = (...values: unknown[]): z.ZodType => build(values, true);
const object = (required: z.ZodRawShape, optional: z.ZodRawShape = {}): z.ZodObject =>
  z.object({ ...required, ...z.object(optional).partial().shape });

const name = identity('extra', 'other');
const labels = oneOf({ extra: 'a' }, { extra: 'b' });
const topologyKey = oneOf('kubernetes.io/hostname', 'topology.kubernetes.io/zone');
const labelSelector = identity({ matchLabels: { extra: 'a' } });
const preferring = (...terms: object[]): z.ZodObject =>
  object({
    preferredDuringSchedulingIgnoredDuringExecution: oneOf(...terms.map((term) => [{ weight: 1, ...term }])),
  });
const zone = (value: string): object => ({
  preference: { matchExpressions: [{ key: 'topology.kubernetes.io/zone', operator: 'In', values: [value] }] },
});
const near = (value: string): object => ({
  podAffinityTerm: {
    topologyKey: 'kubernetes.io/hostname',
    labelSelector: { matchLabels: { extra: value } },
  },
});

const NodeAffinity = preferring(zone('a'), zone('b'));
const PodAffinity = preferring(near('a'), near('b'));
const Affinity = object(
  {},
  { nodeAffinity: NodeAffinity, podAffinity: PodAffinity, podAntiAffinity: PodAffinity },
);
// Every request is below every limit, and no limit is below what a sample is likely to request.
const ResourceRequirements = object(
  {},
  {
    requests: oneOf({ cpu: '10m', memory: '16Mi' }, { cpu: '20m', memory: '32Mi' }),
    limits: oneOf({ cpu: '8', memory: '16Gi' }, { cpu: '16', memory: '32Gi' }),
  },
);
const VolumeResourceRequirements = object({ requests: oneOf({ storage: '1Gi' }, { storage: '2Gi' }) });
const Toleration = object(
  { key: oneOf('extra', 'other'), operator: identity('Exists') },
  { effect: oneOf('NoExecute') },
);
const SecurityContext = object(
  {},
  { runAsUser: oneOf(1234, 2345), readOnlyRootFilesystem: oneOf(true, false) },
);
const PodSecurityContext = object({}, { runAsUser: oneOf(1234, 2345), fsGroup: oneOf(1234, 2345) });
const Probe = object({ tcpSocket: identity({ port: 8080 }) }, { periodSeconds: oneOf(7, 13) });
const Lifecycle = object({
  preStop: oneOf({ exec: { command: ['true'] } }, { exec: { command: ['sync'] } }),
});
const EnvVar = object({ name: identity('EXTRA', 'OTHER'), value: oneOf('a', 'b') });
const Volume = object({ name, emptyDir: identity({}) });
const LocalObjectReference = object({ name: oneOf('extra', 'other') });
const KeySelector = object({ name: oneOf('extra', 'other'), key: oneOf('a', 'b') });
const TopologySpreadConstraint = object({
  maxSkew: oneOf(1, 2),
  topologyKey,
  whenUnsatisfiable: identity('ScheduleAnyway'),
  labelSelector,
});
const ObjectMeta = object({}, { labels, annotations: labels });
const Container = object(
  { name, image: oneOf('example.com/extra:1', 'example.com/extra:2') },
  { env: z.array(EnvVar), resources: ResourceRequirements },
);
const PodSpec = object(
  { containers: z.array(Container) },
  { nodeSelector: labels, tolerations: z.array(Toleration), securityContext: PodSecurityContext },
);
const PodTemplateSpec = object({ spec: PodSpec }, { metadata: object({}, { annotations: labels }) });
const JobSpec = object(
  {
    template: identity({
      spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'example.com/extra:1' }] },
    }),
  },
  { backoffLimit: oneOf(1, 2) },
);
const PersistentVolumeClaimSpec = object({
  accessModes: identity(['ReadWriteOnce']),
  resources: VolumeResourceRequirements,
});
const ServicePort = object({ name, port: oneOf(8081, 8082) });
const UpdateStrategy = object({ rollingUpdate: oneOf({ maxUnavailable: 1 }, { maxUnavailable: 2 }) });

const standIns: Partial<Record<string, z.ZodType>> = {
  ...{
    Affinity,
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity: PodAffinity,
    Toleration,
    TopologySpreadConstraint,
  },
  ...{
    ResourceRequirements,
    VolumeResourceRequirements,
    SecurityContext,
    PodSecurityContext,
    Probe,
    Lifecycle,
  },
  ...{ EnvVar, Volume, Container, PodSpec, PodTemplateSpec, JobSpec, ObjectMeta, PersistentVolumeClaimSpec },
  ...{ LocalObjectReference, SecretKeySelector: KeySelector, ConfigMapKeySelector: KeySelector, ServicePort },
  ...{ DeploymentStrategy: UpdateStrategy, DaemonSetUpdateStrategy: UpdateStrategy },
  StatefulSetUpdateStrategy: object({ type: oneOf('RollingUpdate', 'OnDelete') }),
  JobTemplateSpec: object({ spec: JobSpec }),
  PersistentVolumeClaimTemplate: object({ spec: PersistentVolumeClaimSpec }),
  ContainerPort: object({ name, containerPort: oneOf(8081, 8082) }),
  EnvFromSource: object({
    configMapRef: identity({ name: 'extra', optional: true }, { name: 'other', optional: true }),
  }),
  VolumeMount: object({ name, mountPath: oneOf('/extra', '/other') }),
  HostAlias: object({
    ip: identity('192.0.2.1', '192.0.2.2'),
    hostnames: oneOf(['a.example.com'], ['b.example.com']),
  }),
  PodDNSConfig: object({ searches: oneOf(['a.example.com'], ['b.example.com']) }),
  LabelSelector: object({ matchLabels: labels }),
  ServiceSpec: object({ ports: z.array(ServicePort) }, { sessionAffinity: oneOf('ClientIP') }),
  IngressTLS: object({
    hosts: oneOf(['a.example.com'], ['b.example.com']),
    secretName: oneOf('extra', 'other'),
  }),
  NetworkPolicyPeer: object({
    podSelector: identity({ matchLabels: { extra: 'a' } }, { matchLabels: { extra: 'b' } }),
  }),
  PolicyRule: object({
    apiGroups: identity(['']),
    resources: oneOf(['configmaps'], ['services']),
    verbs: identity(['get']),
  }),
};

/** For a built-in type, its stand-in, or a schema without values if it has none. Any other schema stays. */
export function findStandIn(schema: $ZodType): $ZodType {
  const type = guessEmbeddedType(schema);
  return type === undefined ? schema : (standIns[type] ?? oneOf());
}
