import { toolOfClass, type Bug } from './cases.js';

export interface Results {
  bugs: { bug: Bug; foundBy: string | undefined }[];
  correct: { name: string; rejectedBy: string[] }[];
}

/** Prints each case, a table by class and the score. Returns whether that is 90% or more, with no false alarm. */
export function summarize({ bugs, correct }: Results): boolean {
  console.log();
  for (const { bug, foundBy } of bugs)
    console.log(`${(foundBy ? `found by ${foundBy}` : 'MISSED').padEnd(21)} ${bug.source}: ${bug.summary}`);
  for (const { name, rejectedBy } of correct)
    console.log(
      rejectedBy.length > 0
        ? `${'FALSE ALARM'.padEnd(21)} ${name} (${rejectedBy.join(', ')})`
        : `${'passed'.padEnd(21)} ${name}`,
    );

  const found = bugs.filter(({ foundBy }) => foundBy);
  const count = (results: Results['bugs'], name: string) =>
    results.filter(({ bug }) => bug.class === name).length;
  const classes = Object.keys(toolOfClass).filter((name) => count(bugs, name) > 0);
  if (classes.length > 0)
    console.table(
      Object.fromEntries(
        classes.map((name) => [name, { planted: count(bugs, name), found: count(found, name) }]),
      ),
    );

  const alarms = correct.filter(({ rejectedBy }) => rejectedBy.length > 0).length;
  console.log(
    `Found ${found.length} of ${bugs.length} bugs, with false alarms on ${alarms} of ${correct.length} correct operators.`,
  );
  return found.length >= 0.9 * bugs.length && alarms === 0;
}
