// Root hooks for the packages above the client: one control plane for a package, and for each test
// a namespace, a relay and a log.
import { connect, KindNotFoundError, type Client, type Logger } from '@keelson/client';
import { ControlPlane, type Relay } from '@keelson/control-plane';
import { toCrd, type Draft, type Resource } from '@keelson/resource';
import {
  ConfigMap,
  Namespace,
  Role,
  RoleBinding,
  ServiceAccount,
  type PolicyRule,
} from '@keelson/resource/kinds';
import { pino } from 'pino';
import { Fleet, Thing } from './kinds.js';
import { until } from './until.js';

export interface LogLine {
  level: number;
  msg: string;
  err?: { message: string };
  [field: string]: unknown;
}

export let plane: ControlPlane;
/** Goes straight to the server. */
export let admin: Client;
export let relay: Relay;
export let namespace: string;
/** Goes through the relay, with `namespace` as its default. */
export let kubeconfig: string;
export let log: Logger;
export let logged: LogLine[];

let cleanUps: (() => unknown)[] = [];

export function afterTest(cleanUp: () => unknown): void {
  cleanUps.push(cleanUp);
}

/** Warnings and errors, each with its error's message. */
export function complaints(): string[] {
  return logged
    .filter(({ level }) => level >= 40)
    .map(({ msg, err }) => (err ? `${msg}: ${err.message}` : msg));
}

export async function install(resource: Resource, crd = toCrd(resource)): Promise<void> {
  await admin.apply(crd, { force: true });
  await until(() =>
    admin.list(resource).catch((error: unknown) => {
      if (!(error instanceof KindNotFoundError)) throw error;
    }),
  );
}

export async function createNamespace(labels?: Record<string, string>): Promise<string> {
  return (await admin.create(Namespace.make({ metadata: { generateName: 'test-', labels } }))).metadata.name;
}

export function configMap(name: string, value = '1', labels?: Record<string, string>): Draft<ConfigMap> {
  return ConfigMap.make({ metadata: { namespace, name, labels }, data: { value } });
}

/** Creates or changes one. An apply, as the server holds back a POST to a new CRD for two seconds. */
export function putThing(name: string, spec: Draft<Thing>['spec'] = {}, kind = Thing): Promise<Thing> {
  return admin.apply(kind.make({ metadata: { namespace, name }, spec }), { force: true });
}

/** A kubeconfig through the relay, for an account with these rights in the test's namespace. */
export async function kubeconfigWith(rules: PolicyRule[]): Promise<string> {
  const account = await admin.create(ServiceAccount.make({ metadata: { namespace, generateName: 'user-' } }));
  const { name } = account.metadata;
  const metadata = { namespace, name };
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name };
  await admin.create(Role.make({ metadata, rules }));
  await admin.create(
    RoleBinding.make({ metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] }),
  );
  const { token } = (await admin.subResource('token').create(account)).status;
  const {
    apiGroups: [group] = [],
    resources: [resource] = [],
    verbs: [verb],
    resourceNames,
  } = rules[0]!;
  const spec = {
    user: `system:serviceaccount:${namespace}:${name}`,
    resourceAttributes: { namespace, group, resource, verb, name: resourceNames?.[0] },
  };
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SubjectAccessReview',
    metadata: {},
    spec,
    status: { allowed: false },
  };
  await until(async () => (await admin.create(review)).status.allowed);
  return plane.writeKubeconfig({ server: relay.url, namespace, token });
}

async function startCluster(): Promise<void> {
  plane = await ControlPlane.start();
  admin = await connect({
    kubeconfig: plane.kubeconfig,
    fieldManager: 'admin',
    log: pino({ level: 'silent' }),
  });
  await Promise.all([install(Thing), install(Fleet)]);
}

async function stopCluster(): Promise<void> {
  await admin.close();
  await plane.stop();
}

/** Gives the enclosing `describe` a cluster of its own, in which these real controllers run. */
export function useControllers(controllers: string[], resources: Resource[] = []): void {
  let shared: [ControlPlane, Client];
  before(async function () {
    if (!plane.binaries.controllerManager) this.skip();
    shared = [plane, admin];
    await startCluster();
    // First, as the garbage collector takes up to a minute to notice a new CRD.
    await Promise.all(resources.map((resource) => install(resource)));
    await plane.startControllerManager(controllers);
  });
  after(async () => {
    if (!plane.binaries.controllerManager) return;
    await stopCluster();
    [plane, admin] = shared;
  });
}

export const mochaHooks: Mocha.RootHookObject = {
  beforeAll: startCluster,
  async beforeEach() {
    const lines: LogLine[] = (logged = []);
    log = pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line) as LogLine) });
    [relay, namespace] = await Promise.all([plane.startRelay(), createNamespace()]);
    kubeconfig = await plane.writeKubeconfig({ server: relay.url, namespace });
  },
  async afterEach(this: Mocha.Context) {
    if (this.currentTest?.state === 'failed') console.log(complaints().slice(0, 10));
    relay.clearFaults();
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
    cleanUps = [];
    await relay.close();
  },
  afterAll: stopCluster,
};
