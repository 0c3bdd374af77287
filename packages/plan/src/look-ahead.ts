// A plan's dry runs end where the operator would wait: for a rollout, or for its `requeueAfter`. Most operators then
// only update their status, but some go on to restart the next workload. To tell them apart, the plan assumes that
// the wait is over, and reconciles again. What it then sees rests on a guess, so it is a stop, and not a change.
import { setTimeout } from 'node:timers/promises';
import type { Cluster } from '@keelson/cache';
import { formatDuration, formatKey } from '@keelson/resource';
import { toError } from '@keelson/timing';
import { AssumedReadiness, type Touch } from './assumed-readiness.js';
import { isBookkeeping, isStatus } from './fields.js';
import type { HiddenValues } from './hidden-values.js';
import { ObjectPlan } from './object-plan.js';
import type { Outcome } from './describe-objects.js';
import type { PlannedChange } from './report.js';

interface Dependencies {
  getCluster: (name?: string) => Cluster;
  touch: Touch;
  values: HiddenValues;
  /** Reconciles these objects until they rest, each into its new plan. */
  reconcile: (plans: Map<Outcome, ObjectPlan>) => Promise<void>;
}

/** A reconciler that polls may be waiting for a deadline, which is seldom further off than this. */
const horizon = 24 * 3_600_000;
const concurrentAssumptions = 8;
const changesNamed = 3;

/** Adds a stop to each outcome whose object would see more than its status change after a wait. */
export async function lookAhead(outcomes: readonly Outcome[], dependencies: Dependencies): Promise<void> {
  // A reconciler may throw for as long as it waits, so a failure is final only if there is nothing to wait for.
  const listOpen = (): Outcome[] =>
    outcomes.filter(
      ({ object, stops, waits, error }) =>
        !object.metadata.deletionTimestamp && stops.length === 0 && (error === undefined || waits.length > 0),
    );
  const delays = new Map(outcomes.map((outcome) => [outcome, outcome.plan.requeueAfter]));

  if (listOpen().some(({ waits }) => waits.length > 0)) {
    await assumeReady(listOpen(), dependencies);
    // Also those that wait for nothing, as one may wait for the status of another.
    const plans = new Map(listOpen().map((outcome) => [outcome, new ObjectPlan()]));
    await dependencies.reconcile(plans);
    for (const [outcome, later] of plans) {
      const awaited =
        outcome.waits.map(({ text }) => text).join(', and ') || 'Other objects have to be ready';
      if (outcome.error !== undefined && later.failure) continue;
      const sequel =
        describeSequel(outcome, later, dependencies.values) ??
        (outcome.error === undefined ? undefined : 'stops failing');
      if (sequel) outcome.stops.push(`${awaited}. The reconcile then ${sequel}`);
      delays.set(outcome, later.requeueAfter);
    }
  }

  const requeued = listOpen().filter((each) => each.error === undefined && delays.get(each) !== undefined);
  if (requeued.length === 0) return;
  // A reconciler that counts down by `Date.now()` shows that only once the real time has moved.
  await setTimeout(2);
  const plans = new Map(requeued.map((each) => [each, new ObjectPlan((delays.get(each) ?? 0) + horizon)]));
  await dependencies.reconcile(plans);
  for (const [outcome, later] of plans) {
    // Only a fixed interval is mere polling. Any other delay leads up to a moment at which something is due.
    const isPolling = [undefined, delays.get(outcome)].includes(later.requeueAfter);
    const sequel =
      describeSequel(outcome, later, dependencies.values) ??
      (isPolling ? undefined : 'may do more, as that is no fixed interval');
    const delay = later.requeueAfter === delays.get(outcome) ? later.requeueAfter : undefined;
    // A delay that differs for each object would keep the output from grouping them.
    const when = delay === undefined ? 'at a later time' : `every ${formatDuration(Math.round(delay))}`;
    if (sequel) outcome.stops.push(`It asks to be reconciled again ${when}. A later reconcile ${sequel}`);
  }
}

async function assumeReady(outcomes: Outcome[], { getCluster, touch, values }: Dependencies): Promise<void> {
  const byCluster = new Map<string | undefined, AssumedReadiness>();
  const waiting = outcomes.values();
  const assumeEach = async (): Promise<void> => {
    for (const { waits, stops } of waiting) {
      for (const { object, cluster, text } of waits) {
        const assumed = byCluster.get(cluster) ?? new AssumedReadiness(getCluster(cluster), touch);
        byCluster.set(cluster, assumed);
        await assumed.add(object).catch((error: unknown) => {
          stops.push(
            `${text}, and the plan could not look past that. ${values.hide(toError(error).message)}`,
          );
        });
      }
    }
  };
  await Promise.all(Array.from({ length: concurrentAssumptions }, assumeEach));
}

/** What the later reconciles do besides writing a status, as the end of a sentence. */
function describeSequel({ managers }: Outcome, later: ObjectPlan, values: HiddenValues): string | undefined {
  const changes = later.listChanges(managers, values).filter(isMoreThanStatus);
  const more = changes.length > changesNamed ? ` and ${changes.length - changesNamed} more` : '';
  if (changes.length > 0)
    return `goes on to ${changes.slice(0, changesNamed).map(describeChange).join(', ')}${more}`;
  const [step] = later.refusedSteps;
  if (step !== undefined) return `takes a step that has no dry run. ${values.hide(step)}`;
  return later.failure && `may fail. ${values.hide(later.failure.message)}`;
}

function isMoreThanStatus({ action, fields }: PlannedChange): boolean {
  return action !== 'update' || fields.some((field) => !isStatus(field) && !isBookkeeping(field));
}

function describeChange({ action, kind, dangers, ...key }: PlannedChange): string {
  const remarks = dangers.filter((danger) => /\bpods?$/.test(danger)).map((danger) => ` (${danger})`);
  return `${action === 'refused' ? 'write' : action} ${kind} ${formatKey(key)}${remarks.join('')}`;
}
