import { isControlledBy, mergePatch, type Client, type Draft } from 'keelson';
import { ConfigMap, Namespace } from 'keelson/kinds';
import { hasData, hasStatus } from '../operators/desired.js';
import { Widget } from '../operators/widget.js';

const loaders = 16;

export const nameOf = (ordinal: number): string => `widget-${String(ordinal).padStart(6, '0')}`;

/** About 1.7 KB as stored, with text that differs between objects. */
export function makeWidget(namespace: string, ordinal: number): Draft<Widget> {
  const name = nameOf(ordinal);
  return Widget.make({
    metadata: {
      namespace,
      name,
      labels: { app: 'shop', instance: name, tier: 'backend', team: `team-${ordinal % 20}` },
      annotations: { 'bench.keelson.dev/source': `git.example.com/shop/deployments/${name}.yaml` },
    },
    spec: {
      ordinal,
      revision: 1,
      message: `This is the page of ${name}. `.repeat(10),
      image: `images.example.com/shop/backend:1.${ordinal}`,
      args: [`--instance=${name}`, '--log-format=json', '--listen=:8080'],
      ports: [
        { name: 'http', port: 8080 },
        { name: 'metrics', port: 9090 },
      ],
    },
  });
}

/** Makes a namespace with Widgets 1 to `count`, and returns its name. */
export async function loadWidgets(client: Client, count: number): Promise<string> {
  const { metadata } = await client.create(Namespace.make({ metadata: { generateName: 'bench-' } }));
  let next = 1;
  const load = async (): Promise<void> => {
    while (next <= count) await client.create(makeWidget(metadata.name, next++));
  };
  await Promise.all(Array.from({ length: loaders }, load));
  return metadata.name;
}

export function setRevision(
  client: Client,
  namespace: string,
  ordinal: number,
  revision: number,
): Promise<Widget> {
  return client.patch(makeWidget(namespace, ordinal), mergePatch({ spec: { revision } }));
}

/** Throws unless the server holds `count` Widgets, each with its status and its one ConfigMap. */
export async function assertConverged(client: Client, namespace: string, count: number): Promise<void> {
  const widgets = await client.list(Widget, { namespace });
  const children = new Map(
    (await client.list(ConfigMap, { namespace })).map((one) => [one.metadata.name, one]),
  );
  if (widgets.length !== count || children.size !== count) {
    throw new Error(
      `Expected ${count} Widgets and ConfigMaps, and found ${widgets.length} and ${children.size}.`,
    );
  }
  for (const widget of widgets) {
    const child = children.get(widget.metadata.name);
    if (child && hasData(child, widget) && isControlledBy(child, widget) && hasStatus(widget)) continue;
    throw new Error(`A Widget has the wrong status or ConfigMap: ${JSON.stringify({ widget, child })}`);
  }
}
