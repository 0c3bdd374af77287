import { createHash } from 'node:crypto';
import type { ProblemGroupReport, ProblemReport } from './reports.js';

/** A word with a digit in it, such as a port, a duration or a request's id. An HTTP status tells causes apart. */
const variableWord = /\b(?![45]\d\d\b)[a-z]*\d\w*/gi;

/** The same for problems whose messages differ only in the object's name and in numbers. */
export function identifyCause({ type, message, namespace, name }: ProblemReport): string {
  const pattern = [name, namespace ?? ''].reduce(maskWord, message).replace(variableWord, '*');
  return createHash('sha256').update(`${type} ${pattern}`).digest('hex').slice(0, 12);
}

/** The largest group first. */
export function groupProblems(problems: readonly ProblemReport[]): ProblemGroupReport[] {
  const groups = new Map<string, ProblemGroupReport>();
  for (const problem of problems) {
    const cause = identifyCause(problem);
    const { first = problem, count = 0 } = groups.get(cause) ?? {};
    groups.set(cause, { cause, count: count + 1, first });
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

function maskWord(text: string, word: string): string {
  if (!word) return text;
  return text.replaceAll(word, (_, at: number) =>
    /\w/.test(text.charAt(at - 1) + text.charAt(at + word.length)) ? word : '*',
  );
}
