import { readFile } from 'node:fs/promises';
import { validateHeaderValue } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { JsonObject } from '@keelson/resource';
import { toError } from '../errors.js';
import { assertSegment } from '../server/target.js';
import type { Cluster, Credentials, KubeConfigLike } from './cluster.js';
import { cacheCredentials } from './credential-cache.js';
import { readKubeconfig, textOf } from './kubeconfig-file.js';

export function loadKubeconfig(paths: string[], contextName: string | undefined): Cluster {
  const config = readKubeconfig(paths);
  const name = contextName ?? config.currentContext;
  const context = config.contexts.get(name);
  const cluster = context && config.clusters.get(textOf(context, 'cluster') ?? '');
  if (!context || !cluster) throw noContext(name);
  const user = config.users.get(textOf(context, 'user') ?? '') ?? {};
  const namespace = textOf(context, 'namespace');

  const configure = (target: KubeConfigLike): void =>
    target.loadFromString(
      JSON.stringify({
        clusters: [{ name, cluster }],
        users: [{ name, user: { ...user, 'token-file': user.tokenFile } }],
        contexts: [{ name, context: { cluster: name, user: name, namespace } }],
        'current-context': name,
      }),
    );
  let plugins: KubeConfigLike | undefined;
  const load = async (): Promise<Credentials> => {
    if (!user.exec && !user['auth-provider']) return staticCredentials(cluster, user);
    // Importing client-node costs most of a second, so only its plugins call for it.
    if (!plugins) configure((plugins = new (await import('@kubernetes/client-node')).KubeConfig()));
    return credentialsOf(plugins);
  };
  return toCluster(name, { server: textOf(cluster, 'server') ?? '', namespace, load, configure });
}

export function fromKubeConfig(source: KubeConfigLike, name = source.currentContext): Cluster {
  const context = source.getContextObject(name);
  const cluster = context && source.getCluster(context.cluster);
  if (!context || !cluster) throw noContext(name);
  // Without a user, client-node would leave out the cluster's certificate authority too.
  const user = source.getUser(context.user) ?? { name: context.user };
  const options = { clusters: [cluster], users: [user], contexts: [context], currentContext: name };
  const configure = (target: KubeConfigLike): void =>
    target.loadFromOptions(options as Parameters<typeof target.loadFromOptions>[0]);
  const selected = new (source.constructor as new () => KubeConfigLike)();
  configure(selected);
  return toCluster(name, {
    server: cluster.server,
    namespace: context.namespace,
    load: () => credentialsOf(selected),
    configure,
  });
}

function noContext(name: string): Error {
  return new Error(
    `The kubeconfig has no usable context ${JSON.stringify(name)}. Pass the context option, or run "kubectl config use-context".`,
  );
}

interface Selected extends Pick<Cluster, 'configure'> {
  server: string;
  namespace: string | undefined;
  load: () => Promise<Credentials>;
}

function toCluster(contextName: string, selected: Selected): Cluster {
  const { server, load } = selected;
  const where = `context ${JSON.stringify(contextName)}`;
  const namespace = selected.namespace || 'default';
  assertSegment(`The namespace of ${where}`, namespace);
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw new Error(
      `The server of ${where} in the kubeconfig is ${JSON.stringify(server)}. Give a URL, such as https://host:6443.`,
    );
  }
  const loadChecked = async (): Promise<Credentials> => {
    try {
      const credentials = await load();
      // Either would otherwise fail inside a request, with no word of the kubeconfig.
      createSecureContext(credentials.tls);
      for (const [name, value] of Object.entries(credentials.headers))
        validateHeaderValue(name, String(value));
      return credentials;
    } catch (cause) {
      throw new Error(
        `Cannot use the credentials of ${where}: ${toError(cause).message}. Check its user and cluster in the kubeconfig.`,
        { cause },
      );
    }
  };
  return {
    server: new URL(server),
    namespace,
    ...cacheCredentials(loadChecked),
    configure: (target) => selected.configure(target),
  };
}

async function staticCredentials(cluster: JsonObject, user: JsonObject): Promise<Credentials> {
  const read = async (path: string | undefined): Promise<string | undefined> =>
    path && (await readFile(path, 'utf8'));
  const pem = async (entry: JsonObject, field: string): Promise<string | undefined> => {
    const data = textOf(entry, `${field}-data`);
    return data ? Buffer.from(data, 'base64').toString() : read(textOf(entry, field));
  };
  const token = (await read(textOf(user, 'tokenFile')))?.trim() ?? textOf(user, 'token');
  return {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    tls: {
      ca: await pem(cluster, 'certificate-authority'),
      cert: await pem(user, 'client-certificate'),
      key: await pem(user, 'client-key'),
      servername: textOf(cluster, 'tls-server-name'),
      rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
    },
  };
}

async function credentialsOf(config: KubeConfigLike): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const text = (pem: unknown): string | undefined => (pem as Buffer | undefined)?.toString();
  return {
    headers: { ...(options.headers as Credentials['headers'] | undefined) },
    tls: {
      ca: text(options.ca),
      cert: text(options.cert),
      key: text(options.key),
      servername: options.servername,
      rejectUnauthorized: options.rejectUnauthorized !== false,
    },
  };
}
