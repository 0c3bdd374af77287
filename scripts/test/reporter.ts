import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Mocha from 'mocha';
import type { Tally } from './tally.js';

const exitTimeout = 30_000;

/** Mocha's usual output, and the suite's counts in the folder `KEELSON_TEST_REPORTS`. */
export default class CountingReporter extends Mocha.reporters.Spec {
  constructor(runner: Mocha.Runner, options?: Mocha.MochaOptions) {
    super(runner, options);
    const { KEELSON_TEST_REPORTS: folder, npm_package_name: owner, npm_lifecycle_event: task } = process.env;
    if (!folder || !owner || !task) throw new Error('This reporter works only under `npm test`.');

    const failures: string[] = [];
    runner.on('fail', (test) => failures.push(test.fullTitle()));
    runner.once('end', () => {
      setTimeout(() => {
        failures.push(`Still running ${exitTimeout / 1000} s after the last test. Close what it left open.`);
        process.exit(1);
      }, exitTimeout).unref();

      // At exit, as an error can still come after the last test. A suite that never ends leaves no report.
      process.once('exit', (code) => {
        const { passes: passed, pending: skipped } = this.stats;
        if (failures.length === 0 && (code !== 0 || process.exitCode)) {
          failures.push('It exited with an error. See its output above.');
        }
        const report: Omit<Tally, 'name'> = { passed, skipped, failures };
        writeFileSync(join(folder, encodeURIComponent(`${owner}#${task}`)), JSON.stringify(report));
      });
    });
  }
}
