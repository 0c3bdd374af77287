// `npm run check`: everything that reads the code without running it.
import { buildAll } from './support/build-all.js';
import { run } from './support/run.js';

const checks = [
  ['eslint', '--max-warnings=0', '.'],
  ['tsc'],
  ['depcruise', 'packages'],
  ['knip'],
  ['prettier', '--check', '.'],
  ['tsx', 'scripts/api/main.ts', '--check'],
];

async function runChecks(): Promise<void> {
  for (let check = checks.shift(); check; check = checks.shift()) {
    const [command = '', ...args] = check;
    const { ok, stdout, stderr } = await run(command, args, { capture: true });
    console.log(ok ? `✔ ${check.join(' ')}` : `✗ ${check.join(' ')}\n${stdout}${stderr}`);
    if (!ok) process.exitCode = 1;
  }
}

// The packages see each other's built declarations. Two checks run at a time, as each keeps one core busy.
if (await buildAll()) await Promise.all([runChecks(), runChecks()]);
else process.exitCode = 1;
