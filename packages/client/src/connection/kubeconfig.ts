import { readFileSync } from 'node:fs';
import { validateHeaderValue } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { toError } from '../errors.js';
import { assertSegment } from '../server/target.js';
import type { Cluster, Credentials, KubeConfigLike } from './cluster.js';
import { cacheCredentials } from './credential-cache.js';

export async function loadKubeconfig(paths: string[], context: string | undefined): Promise<Cluster> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const merged = new KubeConfig();
  merged.currentContext = '';
  for (const path of paths) {
    const file = new KubeConfig();
    try {
      if (readFileSync(path, 'utf8').trim() === '') continue;
      file.loadFromFile(path);
    } catch (error) {
      // A YAML error goes on to quote the file, which holds credentials.
      const [problem] = toError(error).message.split('\n');
      // eslint-disable-next-line preserve-caught-error
      throw new Error(`Cannot read the kubeconfig ${path}: ${problem ?? ''}. Check the path and the file.`);
    }
    // As for kubectl, the first entry of a name wins. client-node's mergeConfig would throw.
    merged.loadFromOptions({
      clusters: [...merged.clusters, ...file.clusters],
      users: [...merged.users, ...file.users],
      contexts: [...merged.contexts, ...file.contexts],
      currentContext: merged.currentContext || file.currentContext || '',
    });
  }
  return fromKubeConfig(merged, context);
}

export async function fromKubeConfig(
  source: KubeConfigLike,
  contextName = source.currentContext,
): Promise<Cluster> {
  const context = source.getContextObject(contextName);
  const cluster = context && source.getCluster(context.cluster);
  if (!context || !cluster) {
    throw new Error(
      `The kubeconfig has no usable context ${JSON.stringify(contextName)}. Pass the context option, or run "kubectl config use-context".`,
    );
  }
  const where = `context ${JSON.stringify(contextName)}`;
  const server = parseServer(cluster.server, where);
  const namespace = context.namespace || 'default';
  assertSegment(`The namespace of ${where}`, namespace);
  // Without a user, client-node would leave out the cluster's certificate authority too.
  const user = source.getUser(context.user) ?? { name: context.user };
  const configure = (target: KubeConfigLike): Promise<void> => {
    const options = {
      clusters: [cluster],
      users: [user],
      contexts: [context],
      currentContext: contextName,
    };
    target.loadFromOptions(options as Parameters<typeof target.loadFromOptions>[0]);
    return Promise.resolve();
  };
  const selected = new (source.constructor as new () => KubeConfigLike)();
  await configure(selected);
  return {
    server,
    namespace,
    ...cacheCredentials(() =>
      readCredentials(selected).catch((cause: unknown) => {
        throw new Error(
          `Cannot use the credentials of ${where}: ${toError(cause).message}. Check its user and cluster in the kubeconfig.`,
          { cause },
        );
      }),
    ),
    configure,
  };
}

function parseServer(text: string, where: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new Error(
    `The server of ${where} in the kubeconfig is ${JSON.stringify(text)}. Give a URL, such as https://host:6443.`,
  );
}

async function readCredentials(config: KubeConfigLike): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const text = (pem: unknown): string | undefined => (pem as Buffer | undefined)?.toString();
  const credentials: Credentials = {
    headers: { ...(options.headers as Credentials['headers'] | undefined) },
    tls: {
      ca: text(options.ca),
      cert: text(options.cert),
      key: text(options.key),
      servername: options.servername,
      rejectUnauthorized: options.rejectUnauthorized !== false,
    },
  };
  // Either would otherwise fail inside a request, with no word of the kubeconfig.
  createSecureContext(credentials.tls);
  for (const [name, value] of Object.entries(credentials.headers)) validateHeaderValue(name, String(value));
  return credentials;
}
