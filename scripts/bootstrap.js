// Installs the dependencies if need be, then runs the script named by the first argument.
// Plain JavaScript with only Node's own modules, as a fresh clone has nothing else.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const modified = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? -Infinity;

// npm writes this file last, so an interrupted install does not count.
if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  console.log('Installing dependencies');
  // Without `prepare`: the script builds, and reports a failure in its own way.
  const flags = ['--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'];
  const { status, signal } = spawnSync('npm', ['ci', ...flags], { cwd: root, stdio: 'inherit' });
  if (status !== 0) {
    if (!signal) console.error('`npm ci` failed. Fix what it reports above, then run this command again.');
    process.exit(1);
  }
}

// In this process, so that signals reach the script with no parent in between.
await import('tsx');
await import(new URL(process.argv[2], import.meta.url).href);
