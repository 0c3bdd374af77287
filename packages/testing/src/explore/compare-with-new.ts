// Holds each state of a sequence against that of a new object with the same spec.
import { computeReadiness, getField, isEqual } from '@keelson/resource';
import { externalStateId } from '../runs/end-state.js';
import { compareAcrossPasts } from '../runs/other-past.js';
import { isWorkload } from '../runs/pod-inputs.js';
import type { RandomValues } from '../runs/random-values.js';
import type { Snapshot } from '../runs/snapshot.js';
import { listUnready } from './assume-ready.js';
import { isProgress } from './refusals.js';
import type { Step } from './sequence-run.js';

/** Tells whether the operator refuses a change, such as the shrinking of a volume, although it would take the spec in a new object. */
export class RefusedChanges {
  #previous: Step | undefined;
  #lastAccepted: object | undefined;
  #isRefusing = false;

  /** Call it for each step in turn. A complaint that outlives its cause is no refusal. */
  isRefused(spec: object, step: Step, fresh: Step): boolean {
    const own = listNewComplaints(step, fresh);
    const isNew = own.some((each) => !this.#previous?.complaints.includes(each));
    const isBack = isEqual(spec, this.#lastAccepted);
    // A rollout that the last spec left stuck is no reason to refuse the spec that mends it.
    const mayRefuse = own.length > 0 && (step.refusal !== undefined || !isStuck(step) || isStuck(fresh));
    this.#isRefusing = mayRefuse && !isBack && (isNew || this.#isRefusing);
    this.#previous = step;
    if (!this.#isRefusing && !fresh.refusal) this.#lastAccepted = spec;
    return this.#isRefusing;
  }
}

/** `usual` is the step of the sample, whose complaints are no sign of trouble: without workloads, nothing becomes ready. */
export function compareWithNew(
  fresh: Step,
  step: Step,
  usual: Step | undefined,
  random: RandomValues,
): string[] {
  const [expected, actual] = [random.mask(fresh.snapshot), random.mask(step.snapshot)];
  const isHeldUp =
    fresh.isWaiting ||
    fresh.isPaused ||
    isStuck(fresh) ||
    (!fresh.isReady && listNewComplaints(fresh, usual).length > 0);
  // Where no rollout ever ends, a new object is being created and an old one updated.
  const isWording = (line: string): boolean => {
    const [, field, value = ''] =
      /: status\..*?(phase|state|reason|message) is (".*?"), and/.exec(line) ?? [];
    return listUnready(fresh.snapshot).length > 0 && (field === 'message' || isProgress(value));
  };
  if (!isHeldUp) return compareAcrossPasts(expected, actual).filter((line) => !isWording(line));
  // The new object did not get to the end, and the old one rightly keeps what an earlier spec made.
  const reached = (snapshot: Snapshot): Snapshot =>
    snapshot.filter(
      ({ id }) => ![externalStateId, step.ownerId].includes(id) && expected.some((entry) => entry.id === id),
    );
  return compareAcrossPasts(reached(expected), reached(actual));
}

/** A new word for work that is under way is none. */
function listNewComplaints({ complaints, refusal }: Step, other: Step | undefined): string[] {
  return complaints.filter(
    (each) =>
      !other?.complaints.includes(each) &&
      (refusal !== undefined || !isProgress(each.slice(each.indexOf(' ')))),
  );
}

/** Whether the controller of a workload has seen it, and cannot make it ready. */
function isStuck({ snapshot }: Step): boolean {
  return snapshot.some(
    ({ object }) =>
      object &&
      isWorkload(object) &&
      getField(getField(object, 'status'), 'observedGeneration') !== undefined &&
      computeReadiness(object).status !== 'Current',
  );
}
