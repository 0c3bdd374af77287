// The benchmark's operator, written with Keelson.
import { setTimeout as sleep } from 'node:timers/promises';
import { Manager, optionsFromFlags, Reconciler, withOwner, type Context, type Result } from 'keelson';
import { ConfigMap, Deployment, Service } from 'keelson/kinds';
import { dataOf, hasData, hasFreshEdit, hasStatus, statusOf } from './desired.js';
import { Probe } from './probe.js';
import { readSettings } from './settings.js';
import { reconcileWebsite } from './website.js';
import { Widget } from './widget.js';

const settings = readSettings();
const probe = new Probe(settings);

class WidgetReconciler extends Reconciler<Widget> {
  readonly kind = Widget;
  override readonly owns = settings.mode === 'website' ? [ConfigMap, Deployment, Service] : [ConfigMap];
  override readonly concurrency = settings.workers;
  override readonly resyncPeriod = settings.resyncMs;

  async reconcile(widget: Widget, context: Context<Widget>): Promise<Result> {
    probe.countReconcile(widget.spec.ordinal);
    if (settings.mode === 'sync') return;
    if (settings.mode === 'website') return reconcileWebsite(widget, context);
    if (settings.mode === 'backlog') {
      return hasFreshEdit(widget) ? updateStatus(widget, context) : sleep(settings.reconcileMs);
    }
    if (!settings.client) return declare(widget, context);
    await writeChild(widget, context);
    await updateStatus(widget, context);
  }
}

async function writeChild(widget: Widget, { client }: Context): Promise<void> {
  const { namespace, name } = widget.metadata;
  const child = await client.find(ConfigMap, { namespace, name });
  if (!child) {
    const draft = ConfigMap.make({ metadata: { namespace, name }, data: dataOf(widget) });
    await client.create(withOwner(draft, widget));
  } else if (!hasData(child, widget)) {
    await client.update({ ...child, data: dataOf(widget) });
  }
}

async function updateStatus(widget: Widget, { client, log }: Context): Promise<void> {
  if (hasStatus(widget)) return;
  await client.status().update({ ...widget, status: statusOf(widget) });
  log.info({ revision: widget.spec.revision }, 'Converged');
}

/** As the manual teaches. */
async function declare(widget: Widget, context: Context<Widget>): Promise<void> {
  const { own, prune, setStatus } = context;
  await own(ConfigMap.make({ metadata: { name: widget.metadata.name }, data: dataOf(widget) }));
  await prune();
  setStatus(statusOf(widget));
  if (!hasStatus(widget)) context.log.info({ revision: widget.spec.revision }, 'Converged');
}

const options = optionsFromFlags({ name: 'widget-operator' });
const shards = settings.shards ? { name: settings.shards, count: 12, partitionCache: true } : undefined;
const manager = new Manager({ ...options, shards, cache: { namespaces: [settings.namespace] } });
await manager.add(new WidgetReconciler()).start();
probe.serve();
