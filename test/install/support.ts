import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { connect, jsonPatch, mergePatch, type Client } from '@keelson/client';
import { ControlPlane, findBinaries } from '@keelson/control-plane';
import type { KubeObject } from '@keelson/resource';
import {
  CustomResourceDefinition,
  Deployment,
  MutatingWebhookConfiguration,
  Service,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from '@keelson/resource/kinds';
import { pino } from 'pino';
import { parseAllDocuments } from 'yaml';
import { createApi, createWebhook, keelson } from '../../packages/cli/test/support/keelson.js';
import { addOldVersion, edit, folderOf, newProject } from '../../packages/cli/test/support/project.js';
import { freePorts } from '../package/support/loopback.js';
import { checkout, runIn } from '../package/support/shell.js';

export const description = 'Shows {{ .Values.x }}, {{{y}}} and <no value>: "as is"\n---\n`é`';
export const Website = { apiVersion: 'web.example.com/v1', kind: 'Website' };
export const site = (namespace: string, labels = {}) => ({
  ...Website,
  metadata: { namespace, name: 'a', labels },
  spec: { message: 'hi' },
});
export const parse = (text: string) =>
  parseAllDocuments(text, { version: '1.1' }).map((each) => each.toJS() as KubeObject);

/** A scaffold with two versions, both sorts of webhook, and one on a built-in kind. It is bundled. */
export async function makeProject(): Promise<string> {
  const project = await newProject({ installed: true });
  await keelson(project, createApi('Website'));
  await keelson(project, createWebhook('Website --validating --mutating'));
  await keelson(project, createWebhook('Pod --validating', 'core'));
  edit(
    project,
    'src/api/website.ts',
    "'The text that is published in a ConfigMap.'",
    JSON.stringify(description),
  );
  addOldVersion(project);
  await keelson(project, createWebhook('Website --conversion'));
  symlinkSync(join(checkout, 'node_modules', 'esbuild'), join(project, 'node_modules', 'esbuild'));
  await runIn(project, process.execPath, 'build.js');
  return project;
}

export interface Cluster {
  plane: ControlPlane;
  admin: Client;
  kubectl: (...args: string[]) => Promise<string>;
  stop: () => Promise<void>;
}

export async function startCluster(project: string): Promise<Cluster> {
  const plane = await ControlPlane.start();
  const { kubeconfig } = plane;
  const admin = await connect({ kubeconfig, log: pino({ level: 'silent' }) });
  const { kubectl = 'kubectl' } = await findBinaries();
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', folderOf()];
  return {
    plane,
    admin,
    kubectl: (...args) => runIn(project, kubectl, ...flags, ...args),
    stop: () => admin.close().then(() => plane.stop()),
  };
}

export async function createToken({ admin }: Cluster, namespace: string, name: string): Promise<string> {
  const account = await admin.get(ServiceAccount, { namespace, name });
  return (await admin.subResource('token').create(account)).status.token;
}

/** Runs `work` beside a process, whose output is added to any failure. Resolves to that output. */
export async function beside(command: string, args: string[], work: () => Promise<void>): Promise<string> {
  const child = spawn(command, args);
  let log = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text: Buffer) => (log += text.toString()));
  const closed = once(child, 'close');
  try {
    await work();
  } catch (cause) {
    throw new Error(`${String(cause)}\nThe output of ${command}:\n${log.slice(-3000)}`, { cause });
  } finally {
    child.kill();
    await closed;
  }
  return log;
}

/**
 * Plays the kubelet for the Deployment in a namespace: the bundle runs as its ServiceAccount, with its arguments.
 * Only the addresses differ, and the folders of `/certs`. Resolves to the operator's log.
 */
export async function asDeployed(
  cluster: Cluster,
  { project, namespace, certs = '' }: { project: string; namespace: string; certs?: string },
  work: (metricsPort: number) => Promise<void>,
): Promise<string> {
  const { admin, plane } = cluster;
  const [deployment] = await admin.list(Deployment, { namespace });
  const { serviceAccountName, containers } = deployment!.spec.template.spec!;
  const kubeconfig = await plane.writeKubeconfig({
    token: await createToken(cluster, namespace, serviceAccountName!),
    namespace,
  });
  const [probes, metrics, port] = await freePorts(3);
  const args = containers[0]!.args!.map((arg) =>
    arg
      .replace(':8081', `127.0.0.1:${probes!}`)
      .replace(':8443', `127.0.0.1:${metrics!}`)
      .replace('/certs', certs),
  );
  args.push(
    '--webhook-host=127.0.0.1',
    `--webhook-port=${port!}`,
    '--webhook-shutdown-delay=0',
    '--kubeconfig',
    kubeconfig,
  );

  // The Service has no pod behind it. This name leads the server to this machine, and it still checks the Service's name.
  for (const service of await admin.list(Service, { namespace })) {
    if (service.metadata.name.endsWith('-webhook'))
      await admin.patch(service, mergePatch({ spec: { type: 'ExternalName', externalName: 'localhost' } }));
  }
  const setPort = (paths: string[]) =>
    jsonPatch(paths.map((path) => ({ op: 'add', path: `${path}/clientConfig/service/port`, value: port })));
  for (const each of [
    ...(await admin.list(MutatingWebhookConfiguration)),
    ...(await admin.list(ValidatingWebhookConfiguration)),
  ])
    await admin.patch(each, setPort(each.webhooks!.map((_, n) => `/webhooks/${n}`)));
  await admin.patch(await getCrd(admin), setPort(['/spec/conversion/webhook']));

  const log = await beside(process.execPath, [join(project, 'dist', 'main.mjs'), ...args], () =>
    work(metrics!),
  );
  assert.doesNotMatch(log, /forbidden|does not exist/);
  return log;
}

export const getCrd = (admin: Client) =>
  admin.get(CustomResourceDefinition, { name: 'websites.web.example.com' });
