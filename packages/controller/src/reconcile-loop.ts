// Not the global one: a test's fake would drop the callback, and the loop would never be scheduled again.
import { setImmediate } from 'node:timers';
import { isStale } from '@keelson/client';
import { formatKey } from '@keelson/resource';
import { abortable, toError, type Clock } from '@keelson/timing';
import { Assignments, type Assignment } from './assignment.js';
import { deleteKeys } from './collections.js';
import type { Definition } from './definition.js';
import { ErrorStreak } from './error-streak.js';
import type { Observers, Outcome } from './observers/observer.js';
import { WorkQueue, type Priority, type Work } from './queue/work-queue.js';
import { RetryError, TerminalError, type Result } from './reconciler.js';
import type { Reconciliation } from './reconciliation/reconciliation.js';
import { isEdit, isReconciledObject, type ReconcileRequest } from './sources/request.js';

export interface LoopOptions extends Pick<
  Definition,
  'kind' | 'concurrency' | 'timeout' | 'retryPolicy' | 'debounce'
> {
  clock: Clock;
  observers: Observers;
  begin: (key: string, assignment: Assignment) => Reconciliation;
  /** How much longer a key that is next in the queue has to wait, in milliseconds. */
  delayFor: (key: string) => number;
  /** Whether the key has to wait for its namespace to be cached. `unblock` asks again. */
  isBlocked: (key: string) => boolean;
}

interface Running {
  reconciliation: Reconciliation;
  /** Frees the worker: the reconcile has ended, or it has been aborted and is no longer waited for. */
  release: () => void;
  released: Promise<void>;
  /** The requests that came meanwhile, but for edits. Whether they wake the key depends on how the reconcile ends. */
  held: ReconcileRequest[];
}

/** One is enough to wake the key. The others only tell observers why, and each holds whole objects. */
const mostHeld = 20;

/** A conflict that lasts until the backoff is this long is no longer a lost race, and is logged as a warning. */
const persistentConflictDelay = 5000;

/** Takes keys from the queue, reconciles them, and decides when each is to be reconciled again. */
export class ReconcileLoop {
  readonly queue: WorkQueue;
  /** The errors of each key that waits for a retry. */
  readonly errors = new Map<string, ErrorStreak>();
  readonly running = new Map<string, Running>();
  readonly #options: LoopOptions;
  /**
   * The keys whose last reconcile failed, or was a `finalize` that returned `requeueAfter`, and what does not wake them.
   * A `RetryError` that names a time passes on a service's wish not to be called before.
   */
  readonly #resting = new Map<string, 'echoes' | 'all but edits'>();
  readonly #assignments = new Assignments();
  readonly #blocked = new Map<string, Priority>();
  /** The running reconciles that still occupy a worker. */
  readonly #working = new Set<Reconciliation>();
  #isPaused = true;
  #isScheduled = false;
  #dropping: NodeJS.Immediate | undefined;

  constructor(options: LoopOptions) {
    this.#options = options;
    this.queue = new WorkQueue(
      options.clock,
      {
        onReady: () => this.#schedule(),
        onDue: (key, isRetry) => this.#announce(key, { reason: isRetry ? 'retry' : 'requeue_after' }),
      },
      options,
    );
  }

  enqueue(request: ReconcileRequest): void {
    const key = formatKey(request.key);
    if (!this.findAssignment(key)) return;
    const running = this.running.get(key);
    if (!this.#isEdit(key, request)) {
      // A reconcile that fails usually writes the reason into its status. That must not cut its backoff short.
      // It may be waiting for what it deleted to go, though.
      const isEcho = request.isOwnWrite === true && request.event?.type !== 'deleted';
      const resting = this.#resting.get(key);
      if (resting === 'all but edits' || (resting && isEcho)) return;
      if (running) {
        // One that is no echo always finds room, as it may be the only one that wakes the key.
        if (running.held.length < mostHeld) running.held.push(request);
        else if (!isEcho) running.held[mostHeld - 1] = request;
        return;
      }
    }
    this.#announce(key, request);
    if (request.event?.initial) this.queue.add(key, 'backlog');
    else this.queue.addChanged(key);
  }

  async #processWorkItem(work: Work, assignment: Assignment): Promise<void> {
    const { key } = work;
    const { begin, observers } = this.#options;
    const reconciliation = begin(key, assignment);
    const { release, held } = this.#occupyWorker(reconciliation);
    this.#resting.delete(key);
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
    if (this.#assignments.all.has(assignment))
      outcome = this.#handleResult(work, reconciliation, result, error);
    // The key's next holder begins with a reconcile of its own, so there is nothing to retry.
    else if (error)
      reconciliation.log[reconciliation.wasAborted ? 'debug' : 'warn'](
        { err: error },
        'Reconciler error while draining',
      );
    observers.notify((observer) => observer.finished?.(reconciliation, outcome));

    const isFinalizing = reconciliation.method === 'finalize' && result?.requeueAfter !== undefined;
    if (outcome.result && (error ?? isFinalizing))
      this.#resting.set(key, findRetryTime(error) ? 'all but edits' : 'echoes');
    for (const request of held) this.enqueue(request);
    this.queue.done(key);
    release();
  }

  #handleResult(
    { key, priority }: Work,
    reconciliation: Reconciliation,
    result: Result,
    error: Error | undefined,
  ): Outcome {
    const earlier = this.errors.get(key);
    this.errors.delete(key);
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
    const streak = earlier ?? new ErrorStreak(this.#options.clock);
    this.errors.set(key, streak);
    const delay = this.queue.retry(key, priority, findRetryTime(error));
    if (isStale(error)) {
      streak.count(error);
      log[delay > persistentConflictDelay ? 'warn' : 'debug']({ retryIn: delay }, error.message);
      return { result: 'requeue', error, delay };
    }
    const message = isTerminal
      ? 'Reconciler error, retried only until its status is written'
      : 'Reconciler error';
    streak.log(log, error, message, { retryIn: delay });
    return { result: 'error', error, delay };
  }

  get hasAssignment(): boolean {
    return this.#assignments.all.size > 0;
  }

  get anyAssignment(): Assignment | undefined {
    const [first] = this.#assignments.all;
    return first;
  }

  findAssignment(key: string): Assignment | undefined {
    return this.#assignments.find(key);
  }

  assign(assignment: Assignment): void {
    this.#assignments.add(assignment);
  }

  /** Starts no more of the assignment's keys, and resolves when their reconciles have ended or timed out. */
  async withdraw(assignment: Assignment): Promise<void> {
    if (this.#assignments.delete(assignment)) {
      // Shards go in bunches. Dropping their keys together hashes each key once, and not once for each shard.
      if (this.hasAssignment) this.#dropping ??= setImmediate(() => this.#dropUnassigned());
      else this.#dropUnassigned();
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

  /** Queues the keys that waited for their namespace, if it is cached now. */
  unblock(): void {
    for (const [key, priority] of this.#blocked)
      if (!this.#options.isBlocked(key) && this.#blocked.delete(key)) this.queue.add(key, priority);
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#schedule();
  }

  /** Starts no further reconcile, and waits for the running ones until `deadline`. */
  async stop(deadline: AbortSignal): Promise<void> {
    for (const assignment of this.#assignments.all) void this.withdraw(assignment);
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
        this.#dispatch(work);
      }
    });
  }

  #dispatch(work: Work): void {
    const { key, priority } = work;
    const assignment = this.findAssignment(key);
    const [isBlocked, delay] = [this.#options.isBlocked(key), this.#options.delayFor(key)];
    if (assignment && !isBlocked && delay === 0) return void this.#processWorkItem(work, assignment);
    this.queue.done(key);
    if (assignment && isBlocked) this.#blocked.set(key, priority);
    else if (assignment) this.queue.addAfter(key, priority, delay);
  }

  #dropUnassigned(): void {
    const isDropped = (key: string): boolean => !this.findAssignment(key);
    clearImmediate(this.#dropping);
    this.#dropping = undefined;
    this.queue.drop(isDropped);
    deleteKeys(this.#resting, isDropped);
    deleteKeys(this.errors, isDropped);
    deleteKeys(this.#blocked, isDropped);
    this.#options.observers.notify((observer) => observer.dropped?.(isDropped));
  }

  /** A reconcile cannot be stopped, so at its timeout the worker moves on. The key stays held until the reconcile ends. */
  #occupyWorker(reconciliation: Reconciliation): Running {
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
    const running = { reconciliation, release, released, held: [] };
    this.running.set(key, running);
    return running;
  }

  /** A new spec needs a reconcile, whoever wrote it. */
  #isEdit(key: string, { event, isOwnWrite }: ReconcileRequest): boolean {
    if (!event || event.initial || !isReconciledObject(event.object, this.#options.kind, key)) return false;
    if (event.type !== 'updated') return true;
    return isOwnWrite
      ? event.object.metadata.generation !== event.previous.metadata.generation
      : isEdit(event);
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

function findRetryTime(error: Error | undefined): number | undefined {
  const after = error instanceof RetryError ? (error.after ?? 0) : 0;
  return after > 0 && after < Infinity ? after : undefined;
}
