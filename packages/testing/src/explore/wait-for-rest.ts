import { RetryError } from '@keelson/controller';
import { NotSettledError } from '../runs/describe-error.js';
import type { Ending, OperatorLog } from '../runs/operator-log.js';
import type { RunTools } from '../runs/run-tools.js';

/** By then, the default backoff has waited over a second in all. */
const mostFailures = 9;
/** An error that a retry mends has gone by then. */
const lastingFailures = 3;
const longDelay = 1000;
const mostReconciles = 200;

export const keepsThrowing =
  'It keeps throwing. If the spec is at fault, refuse it in the schema, or throw a TerminalError.';

/** As `settled`, but it gives up once the operator is plainly not coming to rest, and does not wait out the retries of a refusal. */
export async function waitForRest(
  { access, operators, options }: RunTools,
  log: OperatorLog,
  isRefusal: (ending: Ending) => boolean,
): Promise<void> {
  const isRefusing = (ending: Ending): boolean => {
    const { error, failures } = ending;
    const isPutOff = error instanceof RetryError && (error.after ?? 0) >= longDelay;
    return failures >= (isPutOff ? 1 : lastingFailures) && isRefusal(ending);
  };
  const findFailure = (): Error | undefined => {
    if (log.step.reconciles >= mostReconciles)
      return new NotSettledError(`It was reconciled ${mostReconciles} times after one change.`, log);
    const isStuck = log.endings.some((ending) => ending.failures >= mostFailures && !isRefusing(ending));
    return isStuck ? new NotSettledError(keepsThrowing, log) : undefined;
  };
  const activity = async (): Promise<string[]> => {
    // It may be waiting for a rollout.
    if (findFailure() && ((await access.cluster.activity?.()) ?? []).length === 0) return [];
    return operators.activity(log.endings.some(isRefusing));
  };
  await operators.settled(options, activity).catch((error: unknown) => {
    throw findFailure() ?? new NotSettledError(error, log);
  });
  const failure = findFailure();
  if (failure) throw failure;
}
