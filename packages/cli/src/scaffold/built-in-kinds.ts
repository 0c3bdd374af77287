import { groupOf, type KindRef } from '@keelson/resource';
import * as kinds from '@keelson/resource/kinds';

export interface BuiltIn {
  /** Its name in `keelson/kinds`. */
  exported: string;
  kind: KindRef;
}

const unwatchable = /Review$|^(Binding|ComponentStatus)$/;

/** The group may be given as `core`, in whole, or without `.k8s.io`. */
export function findBuiltIn(group: string, version: string, kindName: string): BuiltIn | undefined {
  const named = (Object.entries(kinds) as [string, KindRef][]).filter(([, kind]) => {
    const own = groupOf(kind);
    return (
      kind.kind === kindName &&
      kind.plural !== undefined &&
      [own || 'core', own.split('.')[0]].includes(group || 'core')
    );
  });
  const match = named.find(([, { apiVersion }]) => apiVersion.split('/').at(-1) === version);
  if (match && unwatchable.test(kindName))
    throw new Error(
      `The server cannot watch ${kindName}, so it cannot have a controller. Choose another kind.`,
    );
  if (match) return { exported: match[0], kind: match[1] };
  if (named[0])
    throw new Error(
      `Keelson has the built-in ${kindName} in ${named[0][1].apiVersion} alone. Give that version, or a whole group of your own.`,
    );
  if (group === 'core' || group === '')
    throw new Error(
      `The core group has no kind ${kindName}. Check its spelling, or give a group of your own.`,
    );
  return undefined;
}

const podSpec = "{ containers: [{ name: 'app', image: 'app' }] }";
const workload = `spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: ${podSpec} } }`;
const job =
  "spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'app', image: 'app' }] } } }";

/** The least that the server accepts beside `metadata`, as source code for the scaffolded test. */
export const sampleFields: Record<string, string | undefined> = {
  ConfigMap: '',
  Secret: '',
  ServiceAccount: '',
  Namespace: '',
  Node: '',
  Pod: `spec: ${podSpec}`,
  Service: 'spec: { ports: [{ port: 80 }] }',
  PersistentVolumeClaim:
    "spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }",
  Deployment: workload,
  ReplicaSet: workload,
  DaemonSet: workload,
  StatefulSet: workload.replace('spec: { ', "spec: { serviceName: 'app', "),
  Job: job,
  CronJob: `spec: { schedule: '@daily', jobTemplate: { ${job} } }`,
  Ingress: "spec: { defaultBackend: { service: { name: 'app', port: { number: 80 } } } }",
};
