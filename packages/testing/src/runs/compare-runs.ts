import { differences } from './end-state.js';
import { listIncidents, type Incident } from './incidents.js';
import { compareAcrossPasts } from './other-past.js';
import type { RandomValues } from './random-values.js';
import type { Rest } from './run.js';
import { isClaim, toState } from './snapshot.js';
import { isMissingSteps, type Trial } from './trial.js';

interface Rests {
  rests: readonly Rest[];
}

/** One line for each way in which a run departs from the undisturbed one: at its end, else at an earlier step, else by what it did. */
export function compareRuns(reference: Rests, outcome: Rests, random: RandomValues, trial: Trial): string[] {
  const compare = (wanted: Rest, rest: Rest): string[] => {
    const [expected, actual] = [random.mask(wanted.snapshot), random.mask(rest.snapshot)];
    if (!isMissingSteps(trial)) return differences(toState(expected), toState(actual));
    const leaked = actual.filter(
      (entry) => isClaim(entry) && !entry.isMade && !expected.some(({ id }) => id === entry.id),
    );
    return [...compareAcrossPasts(expected, actual), ...leaked.map(({ id }) => `${id} should not exist`)];
  };
  const [end, ...steps] = pairRests(reference, outcome);
  const atEnd = end ? compare(...end) : [];
  if (atEnd.length > 0) return atEnd;
  for (const [wanted, rest] of steps) {
    // A reconciler that goes on by a timer may be anywhere on its way.
    const problems = wanted.isProvisional || rest.isProvisional ? [] : compare(wanted, rest);
    if (problems.length > 0) return problems.map((line) => `after step ${rest.step}, ${line}`);
  }

  // Two steps that are seen as one may change an object in place, where they would have replaced it.
  const counts = ({ type }: Incident): boolean =>
    trial.fault !== 'miss' || type === 'replaced' || type === 'stale';
  const usual = describeIncidents(reference, random, counts);
  return describeIncidents(outcome, random, counts).filter((line) => {
    const position = usual.indexOf(line);
    if (position >= 0) usual.splice(position, 1);
    return position < 0;
  });
}

/** Takes two runs in which all was the same. */
export function learnRandomValues(random: RandomValues, first: Rests, second: Rests): void {
  for (const [a, b] of pairRests(first, second)) random.learn(a.snapshot, b.snapshot);
}

/** The ends first, and then each step after which both runs came to rest. */
function pairRests(first: Rests, second: Rests): [Rest, Rest][] {
  const [a, b] = [first.rests.at(-1), second.rests.at(-1)];
  const steps = second.rests.slice(0, -1).flatMap((rest): [Rest, Rest][] => {
    const other = first.rests.slice(0, -1).find(({ step }) => step === rest.step);
    return other ? [[other, rest]] : [];
  });
  return a && b ? [[a, b], ...steps] : [];
}

function describeIncidents(
  { rests }: Rests,
  random: RandomValues,
  counts: (incident: Incident) => boolean,
): string[] {
  const snapshots = rests.map(({ snapshot }) => random.mask(snapshot));
  return rests
    .flatMap(({ hasRestartedPods }, n) => {
      // An object that is gone for a step, and then back, was replaced too.
      const earlier = snapshots.slice(0, n).toReversed().flat();
      return listIncidents(earlier, snapshots[n] ?? [], hasRestartedPods);
    })
    .filter(counts)
    .map(({ description }) => description);
}
