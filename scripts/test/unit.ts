// `npm run test:unit`: the tests that need no server, in one process.
import { buildAll } from '../support/build-all.js';
import { run } from '../support/run.js';

const mochaArguments = [
  '--forbid-only',
  '--fail-zero',
  'packages/*/test/unit/*.test.ts',
  // After node, bootstrap.js and this script's name.
  ...process.argv.slice(3),
];
const hasPassed = (await buildAll()) && (await run('mocha', mochaArguments)).ok;
if (!hasPassed) process.exitCode = 1;
