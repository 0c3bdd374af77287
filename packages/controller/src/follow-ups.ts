import type { ObjectEvent } from '@keelson/cache';
import { isConflict, isFieldManagerConflict, type Logger } from '@keelson/client';
import { LoopDetector } from './loop-detector.js';
import type { ControllerSeries, ResultLabel } from './metrics.js';
import type { Pass } from './pass/pass.js';
import type { Work, WorkQueue } from './queue/work-queue.js';
import { TerminalError, type Result } from './reconciler.js';

/** Decides what follows a pass: a retry, a later look or nothing, and what is logged and counted. */
export class FollowUps {
  /** Of the keys whose last pass failed and is retried. */
  readonly lastErrors = new Map<string, string>();
  readonly loops = new LoopDetector();
  readonly #queue: WorkQueue;
  readonly #series: ControllerSeries;
  readonly #log: Logger;

  constructor(queue: WorkQueue, series: ControllerSeries, log: Logger) {
    this.#queue = queue;
    this.#series = series;
    this.#log = log;
  }

  conclude(
    work: Work,
    pass: Pass,
    outcome: { result: Result } | { error: Error },
    causes: ObjectEvent[],
    seconds: number,
  ): void {
    const { results, histograms } = this.#series;
    this.lastErrors.delete(work.key);
    const label =
      'error' in outcome
        ? this.#afterError(work, pass, outcome.error)
        : this.#afterResult(work, outcome.result);
    histograms.workTime.observe(seconds);
    if (!pass.hasRun && label === 'success') return;
    results[label].inc();
    histograms.reconcileTime.observe(seconds);
    if (this.#log.isLevelEnabled('debug')) pass.log.debug({ result: label }, 'Reconciled');

    const loop = this.loops.observe(work.key, causes, pass.writes);
    if (loop)
      pass.log.warn(
        `The reconcile of ${work.key} keeps triggering itself: ${loop}. Write a value only when it has really changed`,
      );
  }

  #afterResult(work: Work, result: Result): ResultLabel {
    const { requeueAfter = Infinity } = result ?? {};
    if (requeueAfter <= 0) {
      // Due already. With backoff, so that a reconciler that always says so cannot spin.
      this.#retry(work);
      return 'requeue';
    }
    this.#queue.forget(work.key);
    if (requeueAfter === Infinity) return 'success';
    this.#series.counters.retries.inc();
    this.#queue.addAfter(work.key, work.priority, requeueAfter);
    return 'requeue_after';
  }

  #afterError(work: Work, pass: Pass, err: Error): ResultLabel {
    const { counters } = this.#series;
    if (err instanceof TerminalError) {
      counters.errors.inc();
      counters.terminalErrors.inc();
      this.#queue.forget(work.key);
      pass.log.error({ err }, 'Reconciler error, not retried until the object changes');
      return 'error';
    }
    this.lastErrors.set(work.key, err.message);
    const retryIn = this.#retry(work);
    if (isConflict(err) && !isFieldManagerConflict(err)) {
      counters.conflicts.inc();
      // One that outlasts ten retries is no longer a lost race.
      pass.log[retryIn > 5000 ? 'warn' : 'debug']({ retryIn }, err.message);
      return 'requeue';
    }
    counters.errors.inc();
    pass.log.error({ err, retryIn }, 'Reconciler error');
    return 'error';
  }

  #retry({ key, priority }: Work): number {
    this.#series.counters.retries.inc();
    return this.#queue.retry(key, priority);
  }
}
