import type { ObjectEvent } from '@keelson/cache';
import { ApiError, isConflict, isFieldManagerConflict, type Logger } from '@keelson/client';
import { LoopDetector } from './loop-detector.js';
import type { ControllerSeries, ResultLabel } from './metrics.js';
import type { Pass } from './pass/pass.js';
import type { Work, WorkQueue } from './queue/work-queue.js';
import { TerminalError, type Result } from './reconciler.js';

export type Outcome = { result: Result } | { error: Error };

export interface FollowUp {
  label: ResultLabel;
  /** Until the key is queued again, if it is. */
  delay?: number;
}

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

  conclude(work: Work, pass: Pass, outcome: Outcome, causes: ObjectEvent[], seconds: number): FollowUp {
    const { results, histograms } = this.#series;
    this.lastErrors.delete(work.key);
    const followUp =
      'error' in outcome
        ? this.#afterError(work, pass, outcome.error)
        : this.#afterResult(work, outcome.result);
    const { label } = followUp;
    histograms.workTime.observe(seconds);
    if (!pass.method && label === 'success') return followUp;
    results[label].inc();
    histograms.reconcileTime.observe(seconds);
    if (this.#log.isLevelEnabled('debug')) pass.log.debug({ result: label }, 'Reconciled');

    const loop = this.loops.observe(work.key, causes, pass.writes);
    if (loop)
      pass.log.warn(
        `The reconcile of ${work.key} keeps triggering itself: ${loop}. Write a value only when it has really changed`,
      );
    return followUp;
  }

  #afterResult(work: Work, result: Result): FollowUp {
    const { requeueAfter = Infinity } = result ?? {};
    if (requeueAfter <= 0) {
      // Due already. With backoff, so that a reconciler that always says so cannot spin.
      return { label: 'requeue', delay: this.#retry(work) };
    }
    this.#queue.forget(work.key);
    if (requeueAfter === Infinity) return { label: 'success' };
    this.#series.counters.retries.inc();
    this.#queue.addAfter(work.key, work.priority, requeueAfter);
    return { label: 'requeue_after', delay: requeueAfter };
  }

  #afterError(work: Work, pass: Pass, err: Error): FollowUp {
    const { counters } = this.#series;
    if (err instanceof TerminalError) {
      counters.errors.inc();
      counters.terminalErrors.inc();
      // The condition that explains the error would be lost for good, so that write is worth a retry.
      if (pass.statusError && !isPermanent(pass.statusError)) {
        this.lastErrors.set(work.key, err.message);
        const retryIn = this.#retry(work);
        pass.log.error({ err, retryIn }, 'Reconciler error, retried only until its status is written');
        return { label: 'error', delay: retryIn };
      }
      this.#queue.forget(work.key);
      pass.log.error({ err }, 'Reconciler error, not retried until the object changes');
      return { label: 'error' };
    }
    this.lastErrors.set(work.key, err.message);
    const retryIn = this.#retry(work);
    if (isConflict(err) && !isFieldManagerConflict(err)) {
      counters.conflicts.inc();
      // One that outlasts ten retries is no longer a lost race.
      pass.log[retryIn > 5000 ? 'warn' : 'debug']({ retryIn }, err.message);
      return { label: 'requeue', delay: retryIn };
    }
    counters.errors.inc();
    pass.log.error({ err, retryIn }, 'Reconciler error');
    return { label: 'error', delay: retryIn };
  }

  #retry({ key, priority }: Work): number {
    this.#series.counters.retries.inc();
    return this.#queue.retry(key, priority);
  }
}

/** Whether the same write is sure to fail again. A RangeError is the client's own refusal of a value. */
function isPermanent(error: Error): boolean {
  return error instanceof ApiError ? [400, 403, 404, 422].includes(error.code) : error instanceof RangeError;
}
