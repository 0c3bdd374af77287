import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

/** Returns a function to call as a request begins, which returns one to call with its status code. */
export function measureWebhooks(
  registry: Registry,
  paths: Iterable<string>,
): (path: string) => (code: number) => void {
  const common = { labelNames: ['webhook'], registers: [registry] };
  const prefix = 'controller_runtime_webhook';
  const latency = new Histogram({
    ...common,
    name: `${prefix}_latency_seconds`,
    help: 'Time taken by one webhook request',
  });
  const inFlight = new Gauge({
    ...common,
    name: `${prefix}_requests_in_flight`,
    help: 'Webhook requests being served',
  });
  const total = new Counter({
    ...common,
    name: `${prefix}_requests_total`,
    help: 'Webhook requests, by HTTP status code',
    labelNames: ['webhook', 'code'],
  });
  for (const webhook of paths) {
    inFlight.set({ webhook }, 0);
    for (const code of ['200', '500']) total.inc({ webhook, code }, 0);
  }
  return (webhook) => {
    const observeLatency = latency.startTimer({ webhook });
    inFlight.inc({ webhook });
    return (code) => {
      observeLatency();
      inFlight.dec({ webhook });
      total.inc({ webhook, code: String(code) });
    };
  };
}
