import { run } from '../support/run.js';
import { failed, type Tally } from './tally.js';

const checks = [
  { command: 'tsc', args: [], advice: 'Run `npm run typecheck` to see the type errors.' },
  { command: 'eslint', args: ['--max-warnings=0', '.'], advice: 'Run `npm run lint` to see the problems.' },
  { command: 'prettier', args: ['--check', '.'], advice: 'Run `npm run format`.' },
  { command: 'tsx', args: ['scripts/api/main.ts', '--check'], advice: 'Run `npm run api`.' },
];

/** Uses the CPU that the suites leave while they wait. Resolves to the failures, each with its output. */
export async function runStaticChecks(): Promise<(Tally & { output: string })[]> {
  const failures = [];
  for (const { command, args, advice } of checks) {
    const { ok, stdout, stderr } = await run(command, args, { capture: true, background: true });
    if (!ok) failures.push({ ...failed(command, advice), output: stdout + stderr });
  }
  return failures;
}
