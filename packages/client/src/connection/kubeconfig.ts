import type { RequestOptions } from 'node:https';
import { toError } from '../errors.js';
import type { Cluster, Credentials, KubeConfigLike } from './cluster.js';
import { cacheCredentials } from './credential-cache.js';

export async function loadKubeconfig(paths: string[], context: string | undefined): Promise<Cluster> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const merged = new KubeConfig();
  for (const path of paths) {
    const file = new KubeConfig();
    try {
      file.loadFromFile(path);
    } catch (error) {
      // A YAML error goes on to quote the file, which holds credentials.
      const [problem] = toError(error).message.split('\n');
      // eslint-disable-next-line preserve-caught-error
      throw new Error(`Cannot read the kubeconfig ${path}: ${problem ?? ''}. Check the path and the file.`);
    }
    merged.mergeConfig(file, Boolean(merged.currentContext));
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
  const user = source.getUser(context.user);
  const configure = (target: KubeConfigLike): Promise<void> => {
    const options = {
      clusters: [cluster],
      users: user ? [user] : [],
      contexts: [context],
      currentContext: contextName,
    };
    target.loadFromOptions(options as Parameters<typeof target.loadFromOptions>[0]);
    return Promise.resolve();
  };
  const selected = new (source.constructor as new () => KubeConfigLike)();
  await configure(selected);
  return {
    server: new URL(cluster.server),
    namespace: context.namespace || 'default',
    ...cacheCredentials(() => readCredentials(selected)),
    configure,
  };
}

async function readCredentials(config: KubeConfigLike): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const text = (pem: unknown): string | undefined => (pem as Buffer | undefined)?.toString();
  return {
    headers: { ...options.headers } as Credentials['headers'],
    tls: {
      ca: text(options.ca),
      cert: text(options.cert),
      key: text(options.key),
      servername: options.servername,
      rejectUnauthorized: options.rejectUnauthorized !== false,
    },
  };
}
