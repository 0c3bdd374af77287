import type { InformerEvent, ObjectEvent } from '@keelson/cache';
import {
  formatKey,
  isEqual,
  isSameGroupKind,
  parseKey,
  type KindRef,
  type KubeObject,
} from '@keelson/resource';
import { Cancellation, longestTimer, toError } from '@keelson/timing';
import { FollowUps, type FollowUp, type Outcome } from './follow-ups.js';
import { Journal } from './inspection/journal.js';
import { PassNotes } from './inspection/pass-notes.js';
import type { Mandate } from './mandate.js';
import type { ControllerMetrics, ControllerSeries } from './metrics.js';
import { OwnWriteFilter } from './own-write-filter.js';
import { Pass, type PassTools } from './pass/pass.js';
import { runPass } from './pass/run-pass.js';
import { WorkQueue, type Work } from './queue/work-queue.js';
import type { Trigger } from './sources/sources.js';

const causesKept = 16;

interface Running {
  mandate: Mandate;
  began: number;
  abort(reason: Error): void;
  /** Resolves when the pass has ended, or has run out of time and is no longer waited for. */
  released: Promise<void>;
}

/** Runs the passes of one controller from its queue. */
export class Workers {
  /** Only while the inspector is on. */
  readonly journal: Journal | undefined;
  readonly #tools: PassTools;
  readonly #series: ControllerSeries;
  readonly #queue: WorkQueue;
  readonly #followUps: FollowUps;
  readonly #running = new Map<string, Running>();
  /** The events behind each waiting key. */
  readonly #causes = new Map<string, ObjectEvent[]>();
  /** The uid of each deleted object that the reconciler has yet to hear of. */
  readonly #deletions = new Map<string, string>();
  /** The waiting keys whose object someone has edited. A fight does not delay them. */
  readonly #edited = new Set<string>();
  readonly #ownWrites: OwnWriteFilter;
  readonly #mandates = new Set<Mandate>();
  #freeSlots: number;
  #isPaused = true;
  #isScheduled = false;
  #isStopped = false;

  constructor(tools: PassTools, metrics: ControllerMetrics, isInspected: boolean) {
    const { name, concurrency } = tools.definition;
    this.#tools = tools;
    this.#freeSlots = concurrency;
    this.#ownWrites = new OwnWriteFilter(tools.definition.kind);
    this.#queue = new WorkQueue(
      (isNew) => {
        if (isNew) this.#series.counters.adds.inc();
        this.#schedule();
      },
      (key, isRetry) => this.journal?.triggered(key, { occasion: isRetry ? 'retry' : 'requeue_after' }),
    );
    this.#series = metrics.add(name, () => ({
      concurrency,
      depth: this.#queue.depth,
      runningFor: [...this.#running.values()].map(({ began }) => (performance.now() - began) / 1000),
    }));
    this.#followUps = new FollowUps(this.#queue, this.#series, tools.log);
    this.journal = isInspected
      ? new Journal(tools.definition, this.#queue, this.#followUps.loops, tools.fights)
      : undefined;
  }

  enqueue(trigger: Trigger): void {
    const { key, event } = trigger;
    const text = formatKey(key);
    if (!this.#mandateFor(text) || !this.#ownWrites.admits(text, trigger)) return;
    if (event && isEdit(event, this.#tools.definition.kind, text)) this.#edited.add(text);
    if (event && !event.initial)
      this.#causes.set(text, [...(this.#causes.get(text) ?? []), event].slice(-causesKept));
    this.journal?.triggered(text, trigger);
    this.#queue.add(text, event?.initial ? 'backlog' : 'fresh');
  }

  /** Has `deleted` called in the key's next pass. */
  noteDeletion(key: string, uid: string): void {
    if (this.#mandateFor(key)) this.#deletions.set(key, uid);
  }

  get hasMandate(): boolean {
    return this.#mandates.size > 0;
  }

  grant(mandate: Mandate): void {
    if (!this.#isStopped) this.#mandates.add(mandate);
  }

  /** Starts no more of its keys, and resolves when their running passes have ended or run out of time. */
  async withdraw(mandate: Mandate): Promise<void> {
    const { covers } = mandate;
    if (this.#mandates.delete(mandate)) {
      this.#queue.drop(covers);
      this.journal?.drop(covers);
      this.#ownWrites.drop(covers);
      this.#tools.tracker.drop((key) => covers(key) && !this.#running.has(key));
      for (const notes of [this.#causes, this.#deletions, this.#edited, this.#followUps.lastErrors]) {
        for (const key of notes.keys()) if (covers(key)) notes.delete(key);
      }
    }
    await Promise.all(
      [...this.#running.values()].flatMap((pass) => (pass.mandate === mandate ? pass.released : [])),
    );
  }

  /** Also counts the passes that are no longer waited for. */
  isRunning(covers: Mandate['covers']): boolean {
    return [...this.#running.keys()].some((key) => covers(key));
  }

  /** Aborts the passes of a mandate that has been lost. */
  abort(mandate: Mandate): void {
    for (const pass of this.#running.values())
      if (pass.mandate === mandate) pass.abort(toError(mandate.signal.reason));
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#schedule();
  }

  /** What keeps this controller from being at rest. */
  activity(): string[] {
    const isBusy = (key: string): boolean => this.#running.has(key) || this.#queue.waiting.has(key);
    return [
      ...[...this.#tools.fights.fights].flatMap(([key, { description }]) =>
        this.#causes.has(key) ? `${key} is in a fight: ${description}` : [],
      ),
      ...this.#followUps.loops.loops.flatMap(({ key, change }) =>
        isBusy(key) ? `${key} keeps triggering itself: ${change}` : [],
      ),
      ...[...this.#running.keys()].map((key) => `${key} is being reconciled`),
      ...[...this.#queue.waiting.keys()].map((key) => `${key} is queued`),
      ...this.#queue.backingOff.map(
        (key) => `${key} waits for a retry: ${this.#followUps.lastErrors.get(key) ?? 'it asked for one'}`,
      ),
    ];
  }

  /** Starts no further pass, and waits for the running ones. `deadline` aborts them and ends the wait. */
  async stop(deadline: AbortSignal): Promise<void> {
    this.#isStopped = true;
    for (const mandate of this.#mandates) void this.withdraw(mandate);
    const running = [...this.#running.values()];
    const abort = (): void => running.forEach((pass) => pass.abort(toError(deadline.reason)));
    if (deadline.aborted) abort();
    deadline.addEventListener('abort', abort);
    await Promise.all(running.map(({ released }) => released));
    deadline.removeEventListener('abort', abort);
    // Passes that outran their timeout may not write their conditions later.
    for (const pass of this.#running.values()) pass.abort(new Error('The controller has stopped.'));
    this.#tools.tracker.drop(() => true);
    this.#series.remove();
  }

  #mandateFor(key: string): Mandate | undefined {
    for (const mandate of this.#mandates) if (mandate.covers(key)) return mandate;
    return undefined;
  }

  /** A pass may read what other controllers have cached, and this one has not waited for. */
  #toolsFor({ takeover }: Mandate): PassTools {
    const tools = this.#tools;
    if (!takeover || takeover.isChecked) return tools;
    const cluster: PassTools['cluster'] = (name) => takeover.screen(tools.cluster(name));
    return Object.assign({}, tools, takeover.screen(tools), { cluster });
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    // Not a microtask: passes that make no request would keep the watches from ever being read.
    setImmediate(() => {
      this.#isScheduled = false;
      while (this.#freeSlots > 0 && !this.#isPaused) {
        const work = this.#queue.take();
        if (!work) break;
        const mandate = this.#mandateFor(work.key);
        const delay = this.#edited.delete(work.key) ? 0 : this.#tools.fights.remainingDelay(work.key);
        if (mandate && delay === 0) {
          void this.#process(work, mandate);
          continue;
        }
        this.#queue.done(work.key);
        if (mandate) this.#queue.addAfter(work.key, work.priority, delay);
      }
    });
  }

  async #process(work: Work, mandate: Mandate): Promise<void> {
    const { key } = work;
    const { timeout } = this.#tools.definition;
    const began = performance.now();
    const [working, wrappingUp] = [new Cancellation(), new Cancellation()];
    const notes = this.journal && new PassNotes();
    const pass = new Pass(
      this.#toolsFor(mandate),
      parseKey(key),
      {
        work: working,
        wrapUp: wrappingUp,
        guard: mandate.assertHeld,
      },
      notes,
    );
    if (notes) this.journal.begin(work, pass, notes);
    const causes = this.#causes.get(key) ?? [];
    this.#causes.delete(key);

    this.#ownWrites.hold(key);
    const slot = this.#takeSlot();
    const timer = setTimeout(
      () => {
        if (timeout > longestTimer) return;
        this.#series.counters.timeouts.inc();
        pass.log.error(
          `The reconcile of ${key} is past its timeout of ${timeout} ms. It does not run again until it ends`,
        );
        working.abort(
          new DOMException(`The reconcile of ${key} timed out after ${timeout} ms.`, 'TimeoutError'),
        );
        slot.release();
      },
      Math.min(timeout, longestTimer),
    );
    const abort = (reason: Error): void => {
      clearTimeout(timer);
      working.abort(reason);
      wrappingUp.abort(reason);
      slot.release();
    };
    this.#running.set(key, { mandate, began, abort, released: slot.released });
    this.#series.histograms.queueTime.observe((began - work.since) / 1000);

    const deletedUid = this.#deletions.get(key);
    this.#deletions.delete(key);
    const outcome: Outcome = await runPass(pass, this.#tools.definition, deletedUid).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: toError(error) }),
    );
    clearTimeout(timer);
    this.#running.delete(key);
    let followUp: FollowUp | undefined;
    if (this.#mandates.has(mandate)) {
      followUp = this.#followUps.conclude(work, pass, outcome, causes, (performance.now() - began) / 1000);
    } else {
      // The key's next holder begins with a reconcile of its own.
      this.#tools.tracker.keepOnly(key);
      if ('error' in outcome)
        pass.log[wrappingUp.aborted ? 'debug' : 'warn'](
          { err: outcome.error },
          'Reconciler error while draining',
        );
    }
    this.journal?.end(key, outcome, followUp);
    const hasToWait =
      'error' in outcome || (pass.method === 'finalize' && outcome.result?.requeueAfter !== undefined);
    for (const trigger of this.#ownWrites.release(key, followUp && hasToWait ? pass.writes : undefined))
      this.enqueue(trigger);
    this.#queue.done(key);
    slot.release();
  }

  #takeSlot(): { release(): void; released: Promise<void> } {
    let resolve: (() => void) | undefined;
    const released = new Promise<void>((onReleased) => (resolve = onReleased));
    this.#freeSlots--;
    const release = (): void => {
      if (!resolve) return;
      resolve();
      resolve = undefined;
      this.#freeSlots++;
      this.#schedule();
    };
    return { release, released };
  }
}

/** Whether the event is a change to the reconciled object itself, other than to its status. */
function isEdit(event: InformerEvent, kind: KindRef<KubeObject>, key: string): boolean {
  const { metadata } = event.object;
  if (event.initial || !isSameGroupKind(event.object, kind) || formatKey(metadata) !== key) return false;
  if (event.type !== 'updated' || metadata.generation === undefined) return true;
  const previous = event.previous.metadata;
  return (['generation', 'labels', 'annotations'] as const).some(
    (field) => !isEqual(previous[field], metadata[field]),
  );
}
