import type { Trial } from '../runs/trial.js';

/** A way in which the operator misbehaved. */
export interface Finding {
  summary: string;
  details: string[];
  /** What is wrong, without the values. A finding that has no new symptom is the same as an earlier one. */
  symptoms: string[];
  advice?: string;
  /** The fault that it took, if any. */
  trial?: Trial;
}

/** For `details` of which each line is a difference, or with `lines` those of them that are. */
export function buildFinding(summary: string, details: string[], lines = details): Finding {
  const generalize = (text: string): string =>
    text
      .replace(/^after step \d+, /, '')
      .replace(/ is (?!missing|still there).*/, '')
      .replace(/"[^"]*"|\d+/g, '*')
      .replace(/\S+(?= (should not exist|is missing|is still there))/, '');
  return { summary, details, symptoms: lines.map((line) => `${generalize(summary)}: ${generalize(line)}`) };
}
