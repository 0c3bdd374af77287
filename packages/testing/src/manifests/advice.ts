const causes: [RegExp, string][] = [
  [/^\s*```/, 'Remove the Markdown fence.'],
  [/^\s*\/[/*]/, 'Remove the comment: only # starts one.'],
  [/\u00A0/, 'Replace the non-breaking spaces with plain ones.'],
  [/\{\{/, 'If it is a template, render it first.'],
];

/** The parser words its errors in terms of the grammar, which hides these common causes. */
export function adviceFor(line: string): string {
  return causes.find(([sign]) => sign.test(line))?.[1] ?? 'Correct it.';
}
