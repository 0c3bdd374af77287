import { unescape } from 'node:querystring';
import { createSecureContext } from 'node:tls';
import type { JsonObject } from '@keelson/resource';
import { toError } from '@keelson/timing';
import { assertSegment } from '../assert-segment.js';
import { http } from '../http/node-http.js';
import { basic } from './basic-auth.js';
import { configureKubeConfig } from './configure.js';
import { cacheCredentials, type Loaded } from './credential-cache.js';
import { assertUnambiguous, serverUrl } from './entries.js';
import { execIdentity } from './exec-plugin.js';
import { hasPem, readFlag, readObject, readText } from './fields.js';
import { fileIdentity, keepingLast, readPem } from './file-credentials.js';
import { impersonation } from './impersonation.js';
import type { Kubeconfig } from './kubeconfig-file.js';
import { isLoopback } from './no-proxy.js';
import type { UserOrigin } from './oidc-store.js';
import { oidcIdentity } from './oidc.js';
import { chooseProxy } from './proxy.js';
import type { IdentitySource, RestConfig } from './rest-config.js';

/** One context, with its entries under a kubeconfig's field names. */
export interface Selection {
  name: string;
  cluster: JsonObject;
  user: JsonObject;
  namespace: string | undefined;
  origin?: UserOrigin | undefined;
  /** When set, replaces the credentials in the user entry. */
  identity?: IdentitySource | undefined;
}

export function selectContext(config: Kubeconfig, contextName: string | undefined): Selection {
  const name = contextName || config.currentContext;
  const context = config.contexts.get(name);
  const cluster = context && config.clusters.get(readText(context, 'cluster') ?? '');
  if (!context || !cluster) throw noContext(name);
  const userName = readText(context, 'user') ?? '';
  const file = config.userFiles.get(userName);
  const origin = file === undefined ? undefined : { file, name: userName };
  const user = config.users.get(userName) ?? {};
  return { name, cluster, user, namespace: readText(context, 'namespace'), origin };
}

export function noContext(name: string): Error {
  return new Error(
    `The kubeconfig has no usable context ${JSON.stringify(name)}. Pass the context option, or run "kubectl config use-context".`,
  );
}

export function toCluster(selection: Selection, env: NodeJS.ProcessEnv): RestConfig {
  const where = `context ${JSON.stringify(selection.name)}`;
  const namespace = selection.namespace || 'default';
  assertSegment(`The namespace of ${where}`, namespace);
  const failure = (what: string, error: unknown): Error =>
    new Error(`Cannot use ${what}: ${toError(error).message}. Check its user and cluster in the kubeconfig.`);
  try {
    assertUnambiguous(selection.cluster, selection.user);
    const server = serverUrl(selection.cluster);
    const load = credentialLoader(selection, server, env);
    server.username = server.password = '';
    const proxy = chooseProxy(server, readText(selection.cluster, 'proxy-url'), env);
    const cluster: RestConfig = {
      server,
      namespace,
      proxy,
      // On one machine, compression costs both ends CPU and saves nothing.
      compress: !readFlag(selection.cluster, 'disable-compression') && (!!proxy || !isLoopback(server)),
      ...cacheCredentials((isRejected, signal) =>
        load(isRejected, signal).catch((error: unknown) => {
          throw failure(`the credentials of ${where}`, error);
        }),
      ),
      configure: (target) => configureKubeConfig(target, cluster, selection),
    };
    return cluster;
  } catch (error) {
    throw failure(where, error);
  }
}

function credentialLoader(
  selection: Selection,
  server: URL,
  env: NodeJS.ProcessEnv,
): (isRejected: boolean, signal: AbortSignal) => Promise<Loaded> {
  const { cluster, user } = selection;
  const fixed = impersonation(user);
  if (server.username) fixed.authorization = basic(unescape(server.username), unescape(server.password));
  // kubectl keeps a user's credentials off a connection that is not encrypted.
  if (server.protocol === 'http:') return () => Promise.resolve({ credentials: { headers: fixed, tls: {} } });

  const identity = selection.identity ?? chooseIdentitySource(selection, env);
  const authority = keepingLast(() => readPem(cluster, 'certificate-authority'));
  return async (isRejected, signal) => {
    const ca = await authority();
    const { cert, key, expires, ...rest } = await identity(isRejected, signal);
    const headers = { ...rest.headers, ...fixed };
    const servername = readText(cluster, 'tls-server-name');
    const tls = {
      ca,
      cert,
      key,
      servername,
      rejectUnauthorized: !readFlag(cluster, 'insecure-skip-tls-verify'),
    };
    // Bad TLS settings would otherwise fail inside a request, with an error that does not name the kubeconfig.
    createSecureContext(tls);
    for (const [name, value] of Object.entries(headers)) http.validateHeaderValue(name, String(value));
    return { credentials: { headers, tls }, expires };
  };
}

/** As in kubectl, credentials in the user entry take precedence, so an exec plugin does not run. */
function chooseIdentitySource({ cluster, user, origin }: Selection, env: NodeJS.ProcessEnv): IdentitySource {
  const [exec, provider] = [readObject(user, 'exec'), readObject(user, 'auth-provider')];
  const files = fileIdentity(user);
  if (['token', 'tokenFile', 'username'].some((field) => readText(user, field))) return files;
  if (exec && !hasPem(user, 'client-certificate')) return execIdentity(exec, cluster, env);
  if (!provider) return files;
  if (provider.name !== 'oidc') {
    throw new Error(
      `the auth-provider ${JSON.stringify(provider.name)} is not supported, so use its exec plugin`,
    );
  }
  const oidc = oidcIdentity(readObject(provider, 'config') ?? {}, origin, env);
  return async (...given) => ({ ...(await files(...given)), ...(await oidc(...given)) });
}
