import type { Client, Logger } from '@keelson/client';
import {
  findConventionalCertificate,
  followCertificate,
  issueAuthority,
  issueServing,
  type KeyPair,
} from '@keelson/tls';
import type { Registry } from 'prom-client';
import type { ManagerOptions } from '../options.js';
import { startProcessMetrics } from '../process-metrics.js';
import { accessFilter, type AccessFilter } from './access-filter.js';
import { isLoopback, type BindAddress } from './bind-address.js';
import { TextServer, type Route } from './text-server.js';

interface MetricsTools {
  registry: Registry;
  /** Reviews the callers' tokens. */
  client: Client;
  log: Logger;
}

const path = '/metrics';

export async function serveMetrics(
  address: BindAddress,
  { metricsSecure, metricsCertificate }: ManagerOptions,
  { registry, client, log }: MetricsTools,
): Promise<Pick<TextServer, 'url' | 'close'>> {
  if (!metricsSecure) {
    if (metricsCertificate)
      log.warn(
        'metricsCertificate is unused, and anyone can read the metrics. Set metricsSecure (--metrics-secure).',
      );
    else if (metricsSecure === undefined && !isLoopback(address))
      log.warn(
        'Metrics are served over plain HTTP, to anyone who reaches the port. Pass --metrics-secure, or --metrics-secure=false if that is intended.',
      );
    return TextServer.listen(address, metricsRoute(registry), log);
  }
  const route = metricsRoute(registry, accessFilter(client, path, log));
  const certificate = metricsCertificate ?? findConventionalCertificate('metrics');
  if (!certificate) return TextServer.listen(address, route, log, await issueSelfSigned());

  let server: TextServer | undefined;
  const files = await followCertificate(certificate, {
    log,
    onChange: (pair) => server?.useCertificate(pair),
  });
  try {
    const listening = (server = await TextServer.listen(address, route, log, files.current));
    // The certificate may have changed while the port was being opened.
    listening.useCertificate(files.current);
    const close = async (): Promise<void> => {
      await Promise.all([files.stop(), listening.close()]);
    };
    return { url: listening.url, close };
  } catch (error) {
    await files.stop();
    throw error;
  }
}

function metricsRoute(registry: Registry, filter?: AccessFilter): Route {
  const readProcessMetrics = startProcessMetrics(registry);
  return async ({ pathname }, request) => {
    if (pathname !== path) return undefined;
    const refusal = await filter?.(request);
    return (
      refusal ?? {
        code: 200,
        body: (await readProcessMetrics()) + (await registry.metrics()),
        headers: { 'content-type': registry.contentType },
      }
    );
  };
}

/** The certificate is never renewed, so its lifetime has to be longer than that of any process. */
async function issueSelfSigned(): Promise<KeyPair> {
  const lifetime = 10 * 365 * 24 * 60 * 60 * 1000;
  const authority = await issueAuthority({ name: 'keelson-metrics-ca', lifetime });
  return issueServing(authority, { hosts: ['localhost', '127.0.0.1', '::1'], lifetime });
}
