import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from 'prom-client';
import type { Priority } from './queue/work-queue.js';

export type ResultLabel = 'success' | 'error' | 'requeue' | 'requeue_after';

/** What is read from a controller when the metrics are scraped. */
export interface Load {
  concurrency: number;
  depth: Record<Priority, number>;
  /** How long each running pass has taken so far, in seconds. */
  runningFor: number[];
}

/** One controller's series. */
export interface ControllerSeries {
  results: Record<ResultLabel, Counter.Internal>;
  counters: Record<keyof ControllerMetrics['counters'], Counter.Internal>;
  histograms: Record<keyof ControllerMetrics['histograms'], { observe(seconds: number): void }>;
  remove(): void;
}

const resultLabels: ResultLabel[] = ['success', 'error', 'requeue', 'requeue_after'];
/** controller-runtime's numbers, so that its dashboards fit. */
const priorityLabels: Record<Priority, string> = { fresh: '0', backlog: '-100' };
const reconcileBuckets = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5,
  1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];
const queueBuckets = exponentialBuckets(1e-8, 10, 12).map((bound) => Number(bound.toPrecision(1)));

const listLabelNames = (metric: string): string[] =>
  metric.startsWith('workqueue_') ? ['name', 'controller'] : ['controller'];
const buildLabels = (metric: string, controller: string): Record<string, string> =>
  Object.fromEntries(listLabelNames(metric).map((label) => [label, controller]));

/** The metrics of all controllers in one registry, under controller-runtime's names. */
export class ControllerMetrics {
  readonly counters: Record<
    'errors' | 'terminalErrors' | 'timeouts' | 'conflicts' | 'adds' | 'retries',
    Named<Counter>
  >;
  readonly histograms: Record<'reconcileTime' | 'queueTime' | 'workTime', Named<Histogram>>;
  readonly #total: Counter;
  readonly #loads = new Map<string, () => Load>();

  constructor(registry: Registry) {
    const common = (
      name: string,
      help: string,
      ...extra: string[]
    ): { name: string; help: string; labelNames: string[]; registers: Registry[] } => {
      return { name, help, labelNames: [...listLabelNames(name), ...extra], registers: [registry] };
    };
    const counter = (name: string, help: string): Named<Counter> => ({
      name,
      metric: new Counter(common(name, help)),
    });
    const histogram = (name: string, help: string, buckets: number[]): Named<Histogram> => {
      return { name, metric: new Histogram({ ...common(name, help), buckets }) };
    };
    const gauge = (
      name: string,
      help: string,
      read: (load: Load) => number | Record<Priority, number>,
      ...extra: string[]
    ): void => {
      const metric: Gauge = new Gauge({
        ...common(name, help, ...extra),
        collect: () => this.#collect(name, metric, read),
      });
    };

    this.#total = new Counter(
      common('controller_runtime_reconcile_total', 'Reconciles, by result', 'result'),
    );
    this.counters = {
      errors: counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed'),
      terminalErrors: counter(
        'controller_runtime_terminal_reconcile_errors_total',
        'Reconciles that failed and are not retried',
      ),
      timeouts: counter(
        'controller_runtime_reconcile_timeouts_total',
        'Reconciles that ran past their timeout',
      ),
      conflicts: counter(
        'keelson_reconcile_conflicts_total',
        'Reconciles that met a newer version and were queued again',
      ),
      adds: counter('workqueue_adds_total', 'Keys added to the queue'),
      retries: counter('workqueue_retries_total', 'Keys added again after a delay'),
    };
    this.histograms = {
      reconcileTime: histogram(
        'controller_runtime_reconcile_time_seconds',
        'Time taken by one reconcile',
        reconcileBuckets,
      ),
      queueTime: histogram(
        'workqueue_queue_duration_seconds',
        'Time that a key waited in the queue',
        queueBuckets,
      ),
      workTime: histogram(
        'workqueue_work_duration_seconds',
        'Time from taking a key to finishing it',
        queueBuckets,
      ),
    };
    gauge(
      'controller_runtime_max_concurrent_reconciles',
      'Reconciles that may run at once',
      (load) => load.concurrency,
    );
    gauge(
      'controller_runtime_active_workers',
      'Reconciles that are running',
      (load) => load.runningFor.length,
    );
    gauge('workqueue_depth', 'Keys waiting in the queue', (load) => load.depth, 'priority');
    gauge('workqueue_unfinished_work_seconds', 'Time spent so far by all running reconciles', (load) =>
      load.runningFor.reduce((sum, seconds) => sum + seconds, 0),
    );
    gauge(
      'workqueue_longest_running_processor_seconds',
      'Time spent so far by the oldest running reconcile',
      (load) => Math.max(0, ...load.runningFor),
    );
  }

  /** Every series starts at zero, so that its first increase shows in a rate. */
  add(controller: string, load: () => Load): ControllerSeries {
    const started = (series: Counter.Internal): Counter.Internal => (series.inc(0), series);
    this.#loads.set(controller, load);
    return {
      results: Object.fromEntries(
        resultLabels.map((result) => [result, started(this.#total.labels({ controller, result }))]),
      ) as ControllerSeries['results'],
      counters: mapValues(this.counters, ({ name, metric }) =>
        started(metric.labels(buildLabels(name, controller))),
      ),
      histograms: mapValues(this.histograms, ({ name, metric }) => {
        metric.zero(buildLabels(name, controller));
        return metric.labels(buildLabels(name, controller));
      }),
      remove: () => {
        this.#loads.delete(controller);
        for (const result of resultLabels) this.#total.remove({ controller, result });
        for (const { name, metric } of Object.values({ ...this.counters, ...this.histograms }))
          metric.remove(buildLabels(name, controller));
      },
    };
  }

  #collect(name: string, gauge: Gauge, read: (load: Load) => number | Record<Priority, number>): void {
    gauge.reset();
    for (const [controller, load] of this.#loads) {
      const [labels, value] = [buildLabels(name, controller), read(load())];
      if (typeof value === 'number') gauge.set(labels, value);
      else
        for (const lane of ['fresh', 'backlog'] as const)
          gauge.set({ ...labels, priority: priorityLabels[lane] }, value[lane]);
    }
  }
}

interface Named<Metric> {
  name: string;
  metric: Metric;
}

function mapValues<Key extends string, From, To>(
  source: Record<Key, From>,
  change: (value: From) => To,
): Record<Key, To> {
  return Object.fromEntries(
    Object.entries<From>(source).map(([key, value]) => [key, change(value)]),
  ) as Record<Key, To>;
}
