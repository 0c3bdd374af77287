import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '../support/run.js';
import { failed, type Tally } from './tally.js';

interface Task {
  package: string;
  task: string;
  command: string;
}

// `--only` leaves out the build, which is done. turbo.json turns the cache off for these tasks.
const turboRun = ['run', 'test', 'test:examples', '--only'];

/** Runs the suites of the packages and the examples, three at a time (they mostly wait), and carries on past a failure. */
export async function runSuites(): Promise<Tally[]> {
  const plan = await run('turbo', [...turboRun, '--dry=json'], { capture: true });
  if (!plan.ok) return [failed('turbo', `It could not list the suites: ${plan.stderr}`)];
  const { tasks } = JSON.parse(plan.stdout) as { tasks: Task[] };
  const suites = tasks.filter(({ command }) => command !== '<NONEXISTENT>');

  const reports = mkdtempSync(join(tmpdir(), 'keelson-test-reports-'));
  try {
    const turboFlags = ['--concurrency=3', '--continue=always', '--log-order=grouped'];
    const mochaFlags = [
      '--reporter',
      join(import.meta.dirname, 'reporter.ts'),
      '--forbid-only',
      '--fail-zero',
    ];
    const { ok } = await run('turbo', [...turboRun, ...turboFlags, '--', ...mochaFlags], {
      env: { KEELSON_TEST_REPORTS: reports },
    });
    const tallies = suites.map((suite) => readReport(reports, suite));
    const isExplained = ok || tallies.some(({ failures }) => failures.length > 0);
    return isExplained ? tallies : [...tallies, failed('turbo', 'It failed. See its output above.')];
  } finally {
    rmSync(reports, { recursive: true, force: true });
  }
}

function readReport(folder: string, suite: Task): Tally {
  const [owner, name] = suite.package === '//' ? ['keelson', suite.task] : [suite.package, suite.package];
  const path = join(folder, encodeURIComponent(`${owner}#${suite.task}`));
  if (!existsSync(path)) return failed(name, 'It did not run to its end. See its output above.');
  return { name, ...(JSON.parse(readFileSync(path, 'utf8')) as Omit<Tally, 'name'>) };
}
