// Scores `explore` and the crash check on bugs from the lists of Acto (SOSP 2023) and Sieve (OSDI 2022), and on correct operators.
//
//   npm run bench:tools                     every case
//   npm run bench:tools -- 'stale|#454'     those whose name, source, class, summary or "correct" matches
//   npm run bench:tools -- --part 1/2       every other operator with its bugs, to run beside `--part 2/2`
//
// EXPLORE_BUDGET has explore combine changes for that many milliseconds, and SCORE_LINES is how much of each rejection is shown.
import { parseArgs } from 'node:util';
import { StorageClass } from 'keelson/kinds';
import { TestEnvironment } from 'keelson/testing';
import { appBugs } from './bugs/app.js';
import { brokerBugs } from './bugs/broker.js';
import { databaseBugs } from './bugs/database.js';
import { ringEventBugs } from './bugs/ring-events.js';
import { ringScalingBugs } from './bugs/ring-scaling.js';
import type { Operator } from './cases.js';
import { Judge } from './judge.js';
import { app } from './operators/app.js';
import { broker } from './operators/broker.js';
import { database } from './operators/database.js';
import { ring } from './operators/ring.js';
import { decisionPatterns } from './patterns/decisions.js';
import { valuePatterns } from './patterns/values.js';
import { workloadPatterns } from './patterns/workloads.js';
import { summarize, type Results } from './summary.js';

const operators = [app, database, ring, broker, ...valuePatterns, ...workloadPatterns, ...decisionPatterns];
const bugs = [...appBugs, ...databaseBugs, ...brokerBugs, ...ringScalingBugs, ...ringEventBugs];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { part: { type: 'string', default: '1/1' } },
});
const filter = new RegExp(positionals.join('|'), 'i');
const [part = 1, parts = 1] = values.part.split('/').map(Number);

const isSelected = ({ name }: Operator) => filter.test(`correct ${name}`);
const selectBugs = (base: Operator) =>
  bugs.filter(
    (bug) => bug.base === base && filter.test(`${base.name} ${bug.source} ${bug.class} ${bug.summary}`),
  );

async function startEnvironment({ kind, workloads }: Operator): Promise<TestEnvironment> {
  const env = await TestEnvironment.start({ crds: [kind], workloads });
  const metadata = {
    name: 'standard',
    annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
  };
  await env.client.create(
    StorageClass.make({ metadata, provisioner: 'example.com/disk', allowVolumeExpansion: true }),
  );
  return env;
}

/** Each operator gets its own cluster, so that what one leaves behind cannot slow or fail the next. */
async function score(operator: Operator, results: Results): Promise<void> {
  console.log(operator.name);
  const env = await startEnvironment(operator);
  try {
    const judge = new Judge(env);
    if (isSelected(operator)) await judge.findFalseAlarms(operator);
    for (const bug of selectBugs(operator)) results.bugs.push({ bug, foundBy: await judge.find(bug) });
    const rejectedBy = judge.getFalseAlarms(operator);
    if (isSelected(operator) || rejectedBy.length > 0)
      results.correct.push({ name: operator.name, rejectedBy });
  } finally {
    await env.stop();
  }
}

const selected = operators
  .filter((_, position) => position % parts === part - 1)
  .filter((operator) => isSelected(operator) || selectBugs(operator).length > 0);
if (selected.length === 0) throw new Error('No case matches.');

const results: Results = { bugs: [], correct: [] };
for (const operator of selected) await score(operator, results);
if (!summarize(results)) process.exitCode = 1;
