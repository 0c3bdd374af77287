import { compareRuns, learnRandomValues } from '../runs/compare-runs.js';
import { describeError, NotSettledError } from '../runs/describe-error.js';
import { prepareRuns } from '../runs/prepare-runs.js';
import { RandomValues } from '../runs/random-values.js';
import { ScenarioRun, type RunOutcome } from '../runs/run.js';
import type { RunTools } from '../runs/run-tools.js';
import {
  idOf,
  isMissingSteps,
  listWriteTrials,
  parsePlacedId,
  undisturbed,
  type Trial,
} from '../runs/trial.js';
import { describeFailure, linesShown } from './describe-failure.js';
import type { CrashSafetyOptions, CrashSafetyReport } from './options.js';

type Perform = (trial: Trial, reference?: RunOutcome) => Promise<RunOutcome>;
type Selection = Pick<CrashSafetyOptions, 'only' | 'skip'>;

/** How often a trial has to fail again before it is reported. */
const replays = 2;

export async function checkCrashSafety(
  parts: Omit<RunTools, 'options'>,
  { scenario, only, skip, ...options }: CrashSafetyOptions,
): Promise<CrashSafetyReport> {
  if (typeof options.components !== 'function' || typeof scenario !== 'function') {
    throw new TypeError(
      'checkCrashSafety needs { components: () => [new MyReconciler()], scenario: async ({ client, namespace }) => … }.',
    );
  }
  const script = { play: (context: Parameters<typeof scenario>[0]) => scenario(context) };
  return prepareRuns({ ...parts, options }, (tools) =>
    runTrials((trial, reference) => ScenarioRun.perform(tools, script, trial, reference), { only, skip }),
  );
}

async function runTrials(perform: Perform, selection: Selection): Promise<CrashSafetyReport> {
  const random = new RandomValues();
  const runUndisturbed = async (earlier?: RunOutcome): Promise<RunOutcome> => {
    const outcome = await perform(undisturbed, earlier);
    const { error, writes } = outcome;
    if (error)
      throw new Error(
        `The scenario fails even when nothing disturbs it. ${describeError(error).join('\n')}`,
        {
          cause: error,
        },
      );
    if (writes.length === 0)
      throw new Error(
        'The operator wrote nothing in this scenario, so there is nothing to check. Create its objects in the namespace that the scenario is given.',
      );
    return outcome;
  };
  // The first run only learns which kinds to read, so that all others read the same at each step.
  const reference = await runUndisturbed(await runUndisturbed());
  const findProblems = (outcome: RunOutcome, trial: Trial): string[] => {
    if (needsTheStep(outcome, trial)) return [];
    return outcome.error ? describeError(outcome.error) : compareRuns(reference, outcome, random, trial);
  };
  /** A fault is to blame only if two undisturbed runs agree. */
  const assertRepeatable = async (): Promise<void> => {
    const again = await runUndisturbed(reference);
    learnRandomValues(random, reference, again);
    const problems = findProblems(again, undisturbed).slice(0, linesShown);
    if (problems.length === 0) return;
    const advice = 'If that is right, as for a count of reconciles, remove the field with the "mask" option.';
    throw new Error(
      ['Two undisturbed runs of the scenario end differently:', ...problems, advice].join('\n  '),
    );
  };

  const writes = reference.writes.map(({ description }) => description);
  const report = { writes, trials: [] as string[], skipped: [] as string[], unconfirmed: [] as string[] };
  for (const trial of listTrials(reference, selection)) {
    if (selection.skip?.some((name) => isCalled(trial, name))) {
      report.skipped.push(idOf(trial));
      continue;
    }
    let outcome = await perform(trial, reference);
    const fails = (): boolean => findProblems(outcome, trial).length > 0;
    if (fails()) await assertRepeatable();
    if (!fails()) {
      report[outcome.wasDisturbed && !needsTheStep(outcome, trial) ? 'trials' : 'skipped'].push(idOf(trial));
      continue;
    }
    for (let n = 0; n < replays && fails(); n++) outcome = await perform(trial, reference);
    if (fails()) throw new Error(describeFailure(trial, outcome, findProblems(outcome, trial)));
    report.unconfirmed.push(idOf(trial));
  }
  if (report.unconfirmed.length > 0)
    console.log(
      `The crash check saw these trials fail, but not each time: ${report.unconfirmed.join(', ')}.`,
    );
  return { ...report, random: random.fields };
}

/** A scenario that looks at what the operator did in one step cannot have the operator miss that step. */
function needsTheStep({ error }: RunOutcome, trial: Trial): boolean {
  return isMissingSteps(trial) && error !== undefined && !(error instanceof NotSettledError);
}

function listTrials({ writes, steps, history }: RunOutcome, selection: Selection): Trial[] {
  const each = (fault: Trial['fault'], count: number): Trial[] =>
    Array.from({ length: count }, (_, n) => ({ fault, at: n + 1 }));
  const all: Trial[] = [
    ...listWriteTrials({ writes, steps }),
    { fault: 'lag', at: 0 },
    ...each('miss', steps),
    ...each('down', steps + 1),
    ...each('stale', history.length),
  ];
  const { only = process.env.KEELSON_CRASH_TRIAL || undefined, skip = [] } = selection;
  const unknown = [only, ...skip].find(
    (name) => name !== undefined && !parsePlacedId(name) && !all.some((trial) => isCalled(trial, name)),
  );
  if (unknown !== undefined)
    throw new Error(
      `This scenario has no trial ${JSON.stringify(unknown)}. It has: ${all.map(idOf).join(', ')}.`,
    );
  if (only === undefined) return all;
  const chosen = all.filter((trial) => isCalled(trial, only));
  return chosen.length > 0 ? chosen : [parsePlacedId(only) ?? []].flat();
}

function isCalled(trial: Trial, name: string): boolean {
  return [trial.fault, idOf(trial), `${trial.fault}:${trial.place ?? ''}`].includes(name);
}
