// The benchmark's operator, written with client-node's informers and generated API.
/* eslint-disable @typescript-eslint/no-unsafe-class-instance-assignment -- its models are classes, given as literals */
import { setTimeout as sleep } from 'node:timers/promises';
import { CoreV1Api, CustomObjectsApi, KubeConfig, makeInformer } from '@kubernetes/client-node';
import type { KubernetesListObject, KubernetesObject, V1ConfigMap } from '@kubernetes/client-node';
import { dataOf, hasData, hasFreshEdit, hasStatus, statusOf } from './desired.js';
import { Probe } from './probe.js';
import { readSettings } from './settings.js';
import { SimpleQueue } from './simple-queue.js';
import type { Widget } from './widget.js';

const settings = readSettings();
const probe = new Probe(settings);
const { namespace } = settings;
const resource = { group: 'bench.keelson.dev', version: 'v1', plural: 'widgets', namespace };

const config = new KubeConfig();
if (process.env.KUBECONFIG) config.loadFromFile(process.env.KUBECONFIG);
else config.loadFromCluster();
const core = config.makeApiClient(CoreV1Api);
const custom = config.makeApiClient(CustomObjectsApi);

const widgets = makeInformer(
  config,
  `/apis/${resource.group}/v1/namespaces/${namespace}/widgets`,
  () => custom.listNamespacedCustomObject(resource) as Promise<KubernetesListObject<KubernetesObject>>,
);
const children = makeInformer<V1ConfigMap>(config, `/api/v1/namespaces/${namespace}/configmaps`, () =>
  core.listNamespacedConfigMap({ namespace }),
);

async function reconcile(name: string): Promise<void> {
  const widget = widgets.get(name, namespace) as Widget | undefined;
  if (!widget) return;
  probe.countReconcile(widget.spec.ordinal);
  if (settings.mode === 'sync') return;
  if (settings.mode === 'backlog')
    return hasFreshEdit(widget) ? writeStatus(widget) : sleep(settings.reconcileMs);
  await writeChild(widget);
  await writeStatus(widget);
}

async function writeChild(widget: Widget): Promise<void> {
  const { apiVersion, kind } = widget;
  const { name, uid } = widget.metadata;
  const child = children.get(name, namespace);
  if (!child) {
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
    const body = { metadata: { name, ownerReferences }, data: dataOf(widget) };
    await core.createNamespacedConfigMap({ namespace, body });
  } else if (!hasData(child, widget)) {
    // Watch events carry times as strings, and the generated API can send only Dates.
    const { creationTimestamp, managedFields, ...metadata } = child.metadata ?? {};
    await core.replaceNamespacedConfigMap({ namespace, name, body: { metadata, data: dataOf(widget) } });
  }
}

async function writeStatus(widget: Widget): Promise<void> {
  if (hasStatus(widget)) return;
  const { name } = widget.metadata;
  const body = { ...widget, status: statusOf(widget) };
  await custom.replaceNamespacedCustomObjectStatus({ ...resource, name, body });
  console.log(JSON.stringify({ time: Date.now(), name, revision: widget.spec.revision, msg: 'Converged' }));
}

const queue = new SimpleQueue(reconcile);
// A child has its owner's name.
const enqueue = ({ metadata }: KubernetesObject): void => queue.add(metadata?.name ?? '');
for (const informer of [widgets, children]) {
  informer.on('change', enqueue);
  // An informer stops at any error, and its watch times out every 30 s.
  informer.on('error', () => setTimeout(() => void informer.start(), 10));
}
await Promise.all([widgets.start(), children.start()]);
probe.serve();
queue.start(settings.workers);
if (settings.resyncMs) setInterval(() => widgets.list().forEach(enqueue), settings.resyncMs);
