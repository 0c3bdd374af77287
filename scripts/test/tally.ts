/** The outcome of one suite or check. */
export interface Tally {
  name: string;
  passed: number;
  skipped: number;
  /** One line each. */
  failures: string[];
}

export function failed(name: string, failure: string): Tally {
  return { name, passed: 0, skipped: 0, failures: [failure] };
}

function counts(tallies: Tally[]): string {
  const sum = (count: (tally: Tally) => number): number => tallies.reduce((n, tally) => n + count(tally), 0);
  const skipped = sum((tally) => tally.skipped);
  const line = `${sum((tally) => tally.passed)} passed, ${sum((tally) => tally.failures.length)} failed`;
  return skipped > 0 ? `${line}, ${skipped} skipped` : line;
}

/** A row for each tally with its failures below, then the total alone on the last line. */
export function summarize(tallies: Tally[]): string {
  const width = Math.max(...tallies.map(({ name }) => name.length));
  const rows = tallies.flatMap((tally) => [
    `${tally.name.padEnd(width)}  ${counts([tally])}`,
    ...tally.failures.map((failure) => `  ✗ ${failure}`),
  ]);
  return ['', ...rows, '', counts(tallies)].join('\n');
}
