import { assertDuration } from '@keelson/timing';
import { ApiClient } from './api/api-client.js';
import type { Client } from './api/client.js';
import type { ClientSettings } from './api/requests.js';
import { loadRestConfig, type KubeconfigOptions } from './connection/locate.js';
import type { RestConfig } from './connection/rest-config.js';
import { DroppedFieldsGuard, droppedFieldsModes, type DroppedFieldsMode } from './dropped-fields/guard.js';
import type { TransportOptions } from './http/transport.js';
import { createLogger, type Logger } from './log.js';
import { ApiServer } from './server/api-server.js';
import { SuccessorGuard } from './successors/guard.js';
import { loadTracing } from './tracing.js';

/** Which cluster to talk to, as whom, and how. */
export interface ConnectOptions extends KubeconfigOptions {
  /** Who owns the fields that this client writes. Default: `'keelson'`. */
  fieldManager?: string | undefined;
  /** How long one request may take, or a list be silent, in milliseconds. Watches are exempt. Default: 60 s. */
  requestTimeout?: number | undefined;
  /** What happens when the server stores only a part of a write, such as a spec without its status. Default: `'warn'`. */
  droppedFields?: DroppedFieldsMode | undefined;
  /** Default: a pino logger on stdout, at the level in `LOG_LEVEL`. */
  log?: Logger | undefined;
}

/** What a manager adds to a connection. */
export interface ConnectionHooks extends Pick<TransportOptions, 'onResponse'> {
  /** That of another connection, whose credentials this one shares. It has sockets of its own. */
  cluster?: RestConfig;
}

/** Reads the kubeconfig. The server is not contacted before the first call. */
export function openConnection(options: ConnectOptions, hooks: ConnectionHooks = {}): ClientSettings {
  const {
    fieldManager = 'keelson',
    requestTimeout = 60_000,
    droppedFields = 'warn',
    log = createLogger(),
  } = options;
  assertDuration('requestTimeout', requestTimeout);
  if (!droppedFieldsModes.includes(droppedFields)) {
    throw new TypeError(
      `droppedFields is ${JSON.stringify(droppedFields)}. Give one of: ${droppedFieldsModes.join(', ')}.`,
    );
  }
  const cluster = hooks.cluster ?? loadRestConfig(options);
  const server = new ApiServer(cluster, { ...hooks, userAgent: 'keelson', requestTimeout, log });
  const backend = new DroppedFieldsGuard(server, new SuccessorGuard(server), droppedFields);
  return { server, backend, fieldManager };
}

/**
 * Makes a client that talks straight to the API server.
 *
 * @example
 * const client = await connect();
 * const pods = await client.list(Pod, { namespace: 'default' });
 * await client.close();
 */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const settings = openConnection(options);
  await loadTracing();
  return new ApiClient({ ...settings, close: () => settings.server.transport.close() });
}
