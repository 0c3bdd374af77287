// The least that Node.js can do for `converge`: node:https and JSON. It has no logs, metrics, copies, timeouts
// or reconnects, so it is no operator. It shows how much of Keelson's cost is Node's own.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { createSecureContext } from 'node:tls';
import { dataOf, hasData, hasStatus, statusOf } from './desired.js';
import { Probe } from './probe.js';
import { readSettings } from './settings.js';
import { SimpleQueue } from './simple-queue.js';
import type { Widget } from './widget.js';

interface Stored {
  metadata: { name: string; resourceVersion: string };
  data?: Record<string, string>;
}

const settings = readSettings();
const probe = new Probe(settings);
const { BENCH_SERVER: server = '', BENCH_ACCOUNT: account = '' } = process.env;
const { hostname, port } = new URL(server);
const secureContext = createSecureContext({ ca: readFileSync(`${account}/ca.crt`) });
const agent = new Agent({ keepAlive: true, secureContext });
const authorization = `Bearer ${readFileSync(`${account}/token`, 'utf8')}`;
const headers = { authorization, 'content-type': 'application/json' };
const widgetsPath = `/apis/bench.keelson.dev/v1/namespaces/${settings.namespace}/widgets`;
const childrenPath = `/api/v1/namespaces/${settings.namespace}/configmaps`;
const widgets = new Map<string, Widget>();
const children = new Map<string, Stored>();

function send<T>(method: string, path: string, body?: object): Promise<T> {
  return new Promise((resolve, reject) => {
    const outgoing = request({ hostname, port, method, path, agent, headers }, (response) => {
      const chunks: Buffer[] = [];
      response.on('data', (chunk: Buffer) => chunks.push(chunk));
      response.on('end', () => {
        const text = Buffer.concat(chunks).toString();
        if ((response.statusCode ?? 0) < 300) resolve(JSON.parse(text) as T);
        else reject(new Error(text));
      });
    });
    outgoing.on('error', reject).end(body && JSON.stringify(body));
  });
}

/** Answers are kept too, or it would write some objects twice. */
function keep<T extends Stored>(store: Map<string, T>, object: T): void {
  const { name, resourceVersion } = object.metadata;
  if (Number(resourceVersion) > Number(store.get(name)?.metadata.resourceVersion ?? 0))
    store.set(name, object);
}

async function follow<T extends Stored>(path: string, store: Map<string, T>): Promise<void> {
  const receive = (object: T): void => {
    keep(store, object);
    queue.add(object.metadata.name);
  };
  const { items, metadata } = await send<Stored & { items: T[] }>('GET', `${path}?resourceVersion=0`);
  items.forEach(receive);
  const query = `?watch=true&resourceVersion=${metadata.resourceVersion}`;
  const watch = request({ hostname, port, path: path + query, agent, headers }).end();
  const [events] = (await once(watch, 'response')) as [IncomingMessage];
  createInterface(events).on('line', (line) => receive((JSON.parse(line) as { object: T }).object));
}

const queue = new SimpleQueue(async (name) => {
  const widget = widgets.get(name);
  if (!widget) return;
  probe.countReconcile(widget.spec.ordinal);
  const { apiVersion, kind, metadata } = widget;
  const child = children.get(name);
  if (!child) {
    const owner = { apiVersion, kind, name, uid: metadata.uid, controller: true, blockOwnerDeletion: true };
    const draft = { metadata: { name, ownerReferences: [owner] }, data: dataOf(widget) };
    keep(children, await send('POST', childrenPath, draft));
  } else if (!hasData(child, widget)) {
    keep(
      children,
      await send('PUT', `${childrenPath}/${name}`, { metadata: child.metadata, data: dataOf(widget) }),
    );
  }
  if (hasStatus(widget)) return;
  const body = { apiVersion, kind, metadata, spec: widget.spec, status: statusOf(widget) };
  keep(widgets, await send('PUT', `${widgetsPath}/${name}/status`, body));
});

await Promise.all([follow(widgetsPath, widgets), follow(childrenPath, children)]);
probe.serve();
queue.start(settings.workers);
