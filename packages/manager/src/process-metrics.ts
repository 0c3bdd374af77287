import { collectDefaultMetrics, Registry } from 'prom-client';

// prom-client cannot stop its monitors of the event loop and the garbage collector, so all managers share them.
let shared: Registry | undefined;

/**
 * Returns a reader of the `process_*` and `nodejs_*` series that `own` lacks. They are kept out of that registry,
 * where they would make an operator's own call of `collectDefaultMetrics` throw.
 */
export function startProcessMetrics(own: Registry): () => Promise<string> {
  if (!shared) collectDefaultMetrics({ register: (shared = new Registry()) });
  const registry = shared;
  return async () => {
    const missing = registry.getMetricsAsArray().filter(({ name }) => !own.getSingleMetric(name));
    const texts = await Promise.all(missing.map(({ name }) => registry.getSingleMetricAsString(name)));
    return texts.map((text) => `${text}\n`).join('');
  };
}
