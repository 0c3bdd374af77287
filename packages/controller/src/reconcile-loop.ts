import { isConflict, isFieldManagerConflict } from '@keelson/client';
import { formatKey } from '@keelson/resource';
import { abortable, toError, type Clock } from '@keelson/timing';
import type { Assignment } from './assignment.js';
import { deleteKeys } from './collections.js';
import type { Definition } from './definition.js';
import type { Observers, Outcome } from './observers/observer.js';
import { WorkQueue, type Work } from './queue/work-queue.js';
import { TerminalError, type Result } from './reconciler.js';
import type { Reconciliation } from './reconciliation/reconciliation.js';
import type { ReconcileRequest } from './sources/request.js';
import { OwnWriteFilter } from './writes/own-write-filter.js';

export interface LoopOptions extends Pick<Definition, 'kind' | 'concurrency' | 'timeout'> {
  clock: Clock;
  observers: Observers;
  begin: (key: string, assignment: Assignment) => Reconciliation;
  /** How much longer a key that is next in the queue has to wait, in milliseconds. */
  delayFor: (key: string) => number;
}

interface Running {
  reconciliation: Reconciliation;
  /** Frees the worker: the reconcile has ended, or it has been aborted and is no longer waited for. */
  release: () => void;
  released: Promise<void>;
}

/** A conflict that lasts until the backoff is this long is no longer a lost race, and is logged as a warning. */
const persistentConflictDelay = 5000;

/** Takes keys from the queue, reconciles them, and decides when each is to be reconciled again. */
export class ReconcileLoop {
  readonly queue: WorkQueue;
  /** The error of each key that waits for a retry. */
  readonly lastErrors = new Map<string, Error>();
  readonly running = new Map<string, Running>();
  readonly #options: LoopOptions;
  readonly #ownWrites: OwnWriteFilter;
  readonly #assignments = new Set<Assignment>();
  /** The running reconciles that still occupy a worker. */
  readonly #working = new Set<Reconciliation>();
  #isPaused = true;
  #isScheduled = false;

  constructor(options: LoopOptions) {
    this.#options = options;
    this.#ownWrites = new OwnWriteFilter(options.kind);
    this.queue = new WorkQueue(options.clock, {
      onReady: () => this.#schedule(),
      onDue: (key, isRetry) => this.#announce(key, { reason: isRetry ? 'retry' : 'requeue_after' }),
    });
  }

  enqueue(request: ReconcileRequest): void {
    const key = formatKey(request.key);
    if (!this.findAssignment(key) || !this.#ownWrites.admits(key, request)) return;
    this.#announce(key, request);
    this.queue.add(key, request.event?.initial ? 'backlog' : 'fresh');
  }

  async #processWorkItem(work: Work, assignment: Assignment): Promise<void> {
    const { key } = work;
    const { begin, observers } = this.#options;
    const reconciliation = begin(key, assignment);
    const release = this.#occupyWorker(reconciliation);
    this.#ownWrites.hold(key);
    observers.notify((observer) => observer.started?.(reconciliation, work));

    let result: Result = undefined;
    let error: Error | undefined;
    try {
      result = await observers.run(reconciliation);
    } catch (thrown) {
      error = toError(thrown);
    }
    this.running.delete(key);

    let outcome: Outcome = { error };
    if (this.#assignments.has(assignment)) outcome = this.#handleResult(work, reconciliation, result, error);
    // The key's next holder begins with a reconcile of its own, so there is nothing to retry.
    else if (error)
      reconciliation.log[reconciliation.wasAborted ? 'debug' : 'warn'](
        { err: error },
        'Reconciler error while draining',
      );
    observers.notify((observer) => observer.finished?.(reconciliation, outcome));

    // A key that failed, or whose `finalize` returned `requeueAfter`, has to wait. The events from this
    // reconcile's own writes must not wake it.
    const isFinalizing = reconciliation.method === 'finalize' && result?.requeueAfter !== undefined;
    const hasToWait = outcome.result && (error ?? isFinalizing);
    for (const held of this.#ownWrites.release(key, hasToWait ? reconciliation.writes : undefined))
      this.enqueue(held);
    this.queue.done(key);
    release();
  }

  #handleResult(
    { key, priority }: Work,
    reconciliation: Reconciliation,
    result: Result,
    error: Error | undefined,
  ): Outcome {
    this.lastErrors.delete(key);
    if (!error) {
      const { requeueAfter = Infinity } = result ?? {};
      // Due already. It gets a backoff, so that a reconciler that always says so cannot spin.
      if (requeueAfter <= 0) return { result: 'requeue', delay: this.queue.retry(key, priority) };
      this.queue.forget(key);
      if (requeueAfter === Infinity) return { result: 'success' };
      this.queue.addAfter(key, priority, requeueAfter);
      return { result: 'requeue_after', delay: requeueAfter };
    }

    const { log } = reconciliation;
    const isTerminal = error instanceof TerminalError;
    if (isTerminal && !reconciliation.needsStatusRetry) {
      this.queue.forget(key);
      log.error({ err: error }, 'Reconciler error, not retried until the object changes');
      return { result: 'error', error };
    }
    this.lastErrors.set(key, error);
    const delay = this.queue.retry(key, priority);
    if (isConflict(error) && !isFieldManagerConflict(error)) {
      log[delay > persistentConflictDelay ? 'warn' : 'debug']({ retryIn: delay }, error.message);
      return { result: 'requeue', error, delay };
    }
    const message = isTerminal
      ? 'Reconciler error, retried only until its status is written'
      : 'Reconciler error';
    log.error({ err: error, retryIn: delay }, message);
    return { result: 'error', error, delay };
  }

  get hasAssignment(): boolean {
    return this.#assignments.size > 0;
  }

  findAssignment(key: string): Assignment | undefined {
    for (const assignment of this.#assignments) if (assignment.covers?.(key)) return assignment;
    return undefined;
  }

  assign(assignment: Assignment): void {
    this.#assignments.add(assignment);
  }

  /** Starts no more of the assignment's keys, and resolves when their reconciles have ended or timed out. */
  async withdraw(assignment: Assignment): Promise<void> {
    const { covers } = assignment;
    if (this.#assignments.delete(assignment) && covers) {
      this.queue.drop(covers);
      this.#ownWrites.drop(covers);
      deleteKeys(this.lastErrors, covers);
      this.#options.observers.notify((observer) => observer.dropped?.(covers));
    }
    await Promise.all(this.#listRunning(assignment).map(({ released }) => released));
  }

  /** Aborts the running reconciles of one assignment, or all of them. */
  abort(reason: Error, assignment?: Assignment): void {
    for (const { reconciliation, release } of this.#listRunning(assignment)) {
      reconciliation.abort(reason);
      release();
    }
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#schedule();
  }

  /** Starts no further reconcile, and waits for the running ones until `deadline`. */
  async stop(deadline: AbortSignal): Promise<void> {
    for (const assignment of this.#assignments) void this.withdraw(assignment);
    const drained = Promise.all(this.#listRunning().map(({ released }) => released));
    // The abort also reaches reconciles that outran their timeout, which may not write their status later.
    this.abort(
      await abortable(drained, deadline).then(() => new Error('The controller has stopped.'), toError),
    );
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    // Not a microtask: reconciles that make no request would then keep the watches from ever being read.
    setImmediate(() => {
      this.#isScheduled = false;
      while (this.#working.size < this.#options.concurrency && !this.#isPaused) {
        const work = this.queue.take();
        if (!work) return;
        const assignment = this.findAssignment(work.key);
        const delay = this.#options.delayFor(work.key);
        if (assignment && delay === 0) void this.#processWorkItem(work, assignment);
        else this.queue.done(work.key);
        if (assignment && delay > 0) this.queue.addAfter(work.key, work.priority, delay);
      }
    });
  }

  /** A reconcile cannot be stopped, so at its timeout the worker moves on. The key stays held until the reconcile ends. */
  #occupyWorker(reconciliation: Reconciliation): () => void {
    const { key } = reconciliation;
    const { clock, timeout, observers } = this.#options;
    let onReleased: () => void;
    const released = new Promise<void>((resolve) => (onReleased = resolve));
    const release = (): void => {
      cancelTimeout();
      onReleased();
      if (this.#working.delete(reconciliation)) this.#schedule();
    };
    const cancelTimeout = clock.setTimer(() => {
      observers.notify((observer) => observer.timedOut?.(reconciliation));
      reconciliation.log.error(
        `The reconcile of ${key} is past its timeout of ${timeout} ms. It does not run again until it ends`,
      );
      reconciliation.timeOut(
        new DOMException(`The reconcile of ${key} timed out after ${timeout} ms.`, 'TimeoutError'),
      );
      release();
    }, timeout);
    this.#working.add(reconciliation);
    this.running.set(key, { reconciliation, release, released });
    return release;
  }

  #listRunning(assignment?: Assignment): Running[] {
    return [...this.running.values()].filter(
      ({ reconciliation }) => !assignment || reconciliation.assignment === assignment,
    );
  }

  #announce(key: string, request: Omit<ReconcileRequest, 'key'>): void {
    const isNew = !this.queue.waiting.has(key);
    this.#options.observers.notify((observer) => observer.requested?.(key, request, isNew));
  }
}
