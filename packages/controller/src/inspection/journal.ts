import { parseKey } from '@keelson/resource';
import type { Definition } from '../definition.js';
import type { FightDetector } from '../fight-detector.js';
import type { FollowUp, Outcome } from '../follow-ups.js';
import type { LoopDetector } from '../loop-detector.js';
import type { Pass } from '../pass/pass.js';
import type { Work, WorkQueue } from '../queue/work-queue.js';
import { TerminalError } from '../reconciler.js';
import type { Trigger } from '../sources/sources.js';
import { Histories } from './histories.js';
import { MinuteCount } from './minute-count.js';
import type { PassNotes } from './pass-notes.js';
import { PendingTriggers } from './pending-triggers.js';
import { findProblems } from './problems.js';
import type { ControllerReport, ObjectReport, ReconcileReport } from './reports.js';

const problemsShown = 100;
const recentShown = 20;

interface UnderWay {
  pass: Pass;
  notes: PassNotes;
  began: number;
  start: Pick<ReconcileReport, 'startedAt' | 'waited' | 'triggers' | 'triggerCount'>;
}

/** Remembers why each reconcile of one controller ran, and what it did. It exists only for the inspector. */
export class Journal {
  readonly #definition: Definition;
  readonly #queue: WorkQueue;
  readonly #loops: LoopDetector;
  readonly #fights: FightDetector;
  readonly #histories = new Histories();
  readonly #pending = new Map<string, PendingTriggers>();
  readonly #running = new Map<string, UnderWay>();
  readonly #lastMinute = { reconciles: new MinuteCount(), errors: new MinuteCount() };

  constructor(definition: Definition, queue: WorkQueue, loops: LoopDetector, fights: FightDetector) {
    this.#fights = fights;
    this.#definition = definition;
    this.#queue = queue;
    this.#loops = loops;
  }

  triggered(key: string, cause: Omit<Trigger, 'key'>): void {
    const pending = this.#pending.get(key) ?? new PendingTriggers();
    this.#pending.set(key, pending);
    pending.add(cause);
  }

  begin({ key, since }: Work, pass: Pass, notes: PassNotes): void {
    const began = performance.now();
    const start = {
      startedAt: new Date().toISOString(),
      waited: began - since,
      triggers: this.#triggersOf(key),
      triggerCount: this.#pending.get(key)?.count ?? 0,
    };
    this.#pending.delete(key);
    this.#running.set(key, { pass, notes, began, start });
  }

  /** Without a follow-up, the key has passed to another replica. */
  end(key: string, outcome: Outcome, followUp: FollowUp | undefined): void {
    const underWay = this.#running.get(key);
    if (!underWay) return;
    const report = buildReport(underWay);
    const { pass, notes } = underWay;
    const error = 'error' in outcome ? outcome.error : pass.deletedError;
    const nextAt = new Date(Date.now() + (followUp?.delay ?? NaN));
    report.result = nameResult(error, followUp);
    report.error = error && notes.describe(error);
    report.nextAt = Number.isNaN(nextAt.getTime()) ? undefined : nextAt.toISOString();
    this.#running.delete(key);
    const sent = pass.writes.filter(({ skipped }) => !skipped);
    this.#histories.add(key, report, sent, 'error' in outcome && followUp !== undefined);
    if (report.method ?? error) this.#lastMinute.reconciles.add();
    if (report.result.endsWith('error')) this.#lastMinute.errors.add();
  }

  drop(isDropped: (key: string) => boolean): void {
    for (const key of this.#pending.keys()) if (isDropped(key)) this.#pending.delete(key);
    for (const key of this.#histories.failing.keys()) if (isDropped(key)) this.#histories.disown(key);
  }

  report(state: ControllerReport['state']): ControllerReport {
    const { name, kind, concurrency } = this.#definition;
    const { problems, count } = this.#problems(problemsShown);
    return {
      name,
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      state,
      concurrency,
      running: this.#running.size,
      queue: { ...this.#queue.depth, retrying: this.#queue.backingOff.length },
      lastMinute: {
        reconciles: this.#lastMinute.reconciles.total(),
        errors: this.#lastMinute.errors.total(),
      },
      problems,
      problemCount: count,
      recent: this.#recent(),
    };
  }

  reportOn(key: string): ObjectReport {
    const underWay = this.#running.get(key);
    return {
      controller: this.#definition.name,
      kind: this.#definition.kind.kind,
      ...parseKey(key),
      problems: this.#problems(problemsShown, key).problems,
      queued: this.#triggersOf(key),
      reconciles: [
        ...(underWay ? [buildReport(underWay)] : []),
        ...(this.#histories.get(key)?.reconciles ?? []),
      ],
    };
  }

  #triggersOf(key: string): ObjectReport['queued'] {
    return this.#pending.get(key)?.report(this.#histories.get(key)?.writes ?? []) ?? [];
  }

  #problems(limit: number, key?: string): ReturnType<typeof findProblems> {
    const { timeout } = this.#definition;
    const state = {
      histories: this.#histories,
      running: this.#running,
      queue: this.#queue,
      loops: this.#loops,
      fights: this.#fights,
    };
    return findProblems(state, { timeout, limit, key });
  }

  #recent(): ControllerReport['recent'] {
    const latest = new Map(
      [...this.#histories.entries()].map(([key, { reconciles }]) => [key, reconciles[0]]),
    );
    for (const [key, underWay] of this.#running) latest.set(key, buildReport(underWay));
    return [...latest]
      .flatMap(([key, reconcile]) => (reconcile ? { key, reconcile } : []))
      .sort((a, b) => Date.parse(b.reconcile.startedAt) - Date.parse(a.reconcile.startedAt))
      .slice(0, recentShown)
      .map(({ key, reconcile: { startedAt, duration, result, triggers } }) => ({
        ...parseKey(key),
        startedAt,
        duration,
        result,
        triggers,
      }));
  }
}

function buildReport({ pass, notes, began, start }: UnderWay): ReconcileReport {
  return {
    reconcileID: pass.id,
    traceID: pass.trace?.trace_id,
    method: pass.method,
    result: 'running',
    duration: performance.now() - began,
    ...start,
    writes: notes.writes,
    writeCount: notes.writeCount,
  };
}

function nameResult(error: Error | undefined, followUp: FollowUp | undefined): ReconcileReport['result'] {
  const { label = 'success' } = followUp ?? {};
  if (!error) return label;
  // A conflict counts as a requeue.
  return error instanceof TerminalError ? 'terminal_error' : label === 'requeue' ? label : 'error';
}
