import { isWorkload } from '../runs/pod-inputs.js';
import type { RunOutcome } from '../runs/run.js';
import { idOf, type Trial } from '../runs/trial.js';

export const linesShown = 30;

export function describeFailure(
  trial: Trial,
  { writes, disturbed, history, rests }: RunOutcome,
  problems: string[],
): string {
  const { fault, place } = trial;
  const at = disturbed?.at ?? trial.at;
  const write = `write ${at} (${disturbed?.description ?? 'which never came'})`;
  // While a rollout goes on, the number of status writes varies, and with it the number of each later write.
  const hasRollouts = rests.some(({ snapshot }) =>
    snapshot.some(({ object }) => object && isWorkload(object)),
  );
  const id = place && (hasRollouts || trial.at === 0) ? `${fault}:${place}` : idOf(trial);
  const [event, advice] = {
    crash: [
      `it crashes just after ${write}`,
      'A fresh reconciler has to be able to tell from the cluster what is left to do: do the work first, and record it last.',
    ],
    before: [
      `it crashes just before ${write}`,
      'What it did outside the cluster is then recorded nowhere: make that safe to repeat, or findable by a name or tag.',
    ],
    refused: [
      `${write} is refused`,
      'Any write can fail: let the error end the reconcile, and make the work before it safe to repeat.',
    ],
    stale: [
      `it restarts on an API server that has got only as far as the scenario's write ${at} (${history[at - 1]?.write ?? ''})`,
      'A read with resourceVersion=0 may show any past: leave that out, and delete by uid and not by name.',
    ],
    lost: [
      `the answer to ${write} is lost`,
      'A write that failed may have been stored: make it safe to send again.',
    ],
    overtaken: [
      `it crashes just after ${write}, and the scenario's next step comes before it is back`,
      'The next change may find any work half done: finish or undo that work first, by what is stored.',
    ],
    lag: [
      'its watches lag',
      "Read back through the reconciler's own client, and expect the writes of others late.",
    ],
    miss: [
      `it never sees the state after step ${at} of the scenario`,
      'Events are folded and lost: act on the state that is there, not on the change that led to it.',
    ],
    down: [
      `it is down during step ${at} of the scenario`,
      'A new process knows only what is stored: keep in the cluster what is left to do, and clean up in finalize, not in deleted.',
    ],
    none: ['nothing disturbs it', ''],
  }[fault];
  return [
    `The operator ends in another state when ${event ?? ''}:`,
    ...problems.slice(0, linesShown).map((line) => `  ${line}`),
    'Its writes in that run:',
    ...writes
      .slice(0, at + linesShown)
      .map(
        ({ description }, position) =>
          `  ${position + 1}. ${description}${position + 1 === at && (fault === 'crash' || fault === 'lost') ? `  <- ${fault}` : ''}`,
      ),
    advice,
    `Replay it alone with { only: '${id}' }, or KEELSON_CRASH_TRIAL=${id}.`,
  ].join('\n');
}
