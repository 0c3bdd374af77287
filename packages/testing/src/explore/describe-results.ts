import { formatChange, type Change } from './changes.js';
import type { Finding } from './finding.js';
import type { ExploreReport } from './options.js';

/** A finding, with the shortest sequence that shows it. */
export interface Failure {
  finding: Finding;
  /** Empty for a replay. */
  sequence: readonly Change[];
  specs: readonly object[];
}

const linesShown = 30;
const fieldsShown = 5;

export function describeFailures(failures: readonly Failure[], seed: number): string {
  const texts = failures.map((failure) => describeFailure(failure, seed));
  if (texts.length === 1) return texts.join();
  return [`explore found ${texts.length} faults.`, ...texts.map((text, n) => `${n + 1}. ${text}`)].join(
    '\n\n',
  );
}

function describeFailure({ finding, sequence, specs }: Failure, seed: number): string {
  const { summary, details, trial, advice } = finding;
  const story = ['the sample', ...sequence.map(formatChange)].join(', then ');
  const isDown = trial?.fault === 'down';
  return [
    `${summary}:`,
    ...details.slice(0, linesShown).map((line) => `  ${line}`),
    ...(sequence.length > 0 || specs.length === 1 ? [`After ${story}.`] : []),
    ...(isDown ? ['The operator was down during each change and the deletion, and started after it.'] : []),
    ...(trial && !isDown ? [`With the crash check's fault ${trial.fault} at write ${trial.at}.`] : []),
    `${advice ?? 'If that is as it should be, name the field in "fixed", or remove what differs with "mask".'} To run it again:`,
    '',
    `it('passes what explore found with seed ${seed}', () =>`,
    `  env.explore({ ...options, ${trial && !isDown ? 'crashes: true, ' : ''}replay: [`,
    ...specs.map((spec) => `    ${JSON.stringify(spec)},`),
    '  ] }));',
  ].join('\n');
}

export function describeCoverage(kind: string, report: ExploreReport): string {
  const { tried, refused, untried, withoutValues, unproven, unconfirmed, random, sequences } = report;
  const count = tried.length + refused.length;
  const list = (label: string, items: readonly string[]): string[] => {
    const more = items.length > fieldsShown ? `; and ${items.length - fieldsShown} more` : '';
    return items.length > 0 ? [`  ${label}: ${items.slice(0, fieldsShown).join('; ')}${more}`] : [];
  };
  return [
    `explore tried ${count} of ${count + untried.length} single changes of the sample ${kind}, in ${sequences} sequence${sequences === 1 ? '' : 's'}.`,
    ...list('Not tried, so raise "budget"', untried),
    ...list('Refused', refused),
    ...list('No value is known for', withoutValues),
    ...list('No effect was seen, but there may be a later one, of', unproven),
    ...list('Seen once, and not again', unconfirmed),
    ...list('Random, and so compared only by where the value turns up', random),
  ].join('\n');
}
