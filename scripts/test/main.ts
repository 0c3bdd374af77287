// `npm test`: builds, then runs the suites and the static checks side by side.
import { buildAll } from '../support/build-all.js';
import { runStaticChecks } from './static-checks.js';
import { runSuites } from './suites.js';
import { failed, summarize, type Tally } from './tally.js';

async function testAll(): Promise<Tally[]> {
  // The suites import the built packages, so they would test old code.
  if (!(await buildAll())) return [failed('build', 'No test was run. Fix the errors above.')];

  console.log('Running the suites, tsc, ESLint, prettier and the API check');
  const [suites, failedChecks] = await Promise.all([runSuites(), runStaticChecks()]);
  for (const { name, output } of failedChecks) console.log(`\n${name} failed:\n${output}`);
  return [...suites, ...failedChecks];
}

const tallies = await testAll();
console.log(summarize(tallies));
if (tallies.some(({ failures }) => failures.length > 0)) process.exitCode = 1;
