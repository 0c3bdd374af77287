// Writes the reports of the built public API to api/. With --check, it compares them instead.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { root } from '../support/run.js';
import { makeReports } from './reports.js';

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;

for (const { file, text, problems } of makeReports()) {
  const path = join(root, 'api', file);
  const failures = [...problems];
  if (!check) writeFileSync(path, text);
  else if (!existsSync(path) || readFileSync(path, 'utf8') !== text) {
    failures.push(
      'The public API has changed. Run "npm run api" and read the diff: it may add, but not take away.',
    );
  }
  for (const failure of failures) console.error(`api/${file}: ${failure}`);
  if (failures.length > 0) process.exitCode = 1;
}
