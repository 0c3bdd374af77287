import ts from 'typescript';
import type { Page, Problem } from './markdown.js';

/**
 * Finds the quotations that no string of the packages holds. A quotation is a code span in the first column of a
 * table headed "Message". An ellipsis in it stands for a part that varies.
 */
export function checkMessages({ file, prose }: Page): Problem[] {
  const strings = ts.sys
    .readDirectory('packages', ['.ts'], ['**/generated', 'benchmarks'], ['*/src'])
    .map(stringsIn)
    .join('\n');
  const problems: Problem[] = [];
  let inTable = false;

  for (const [position, text] of prose.entries()) {
    const cell = /^\|(.*?)\|/.exec(text)?.[1];
    inTable = cell !== undefined && (inTable || cell.trim() === 'Message');
    if (!inTable) continue;
    const fragments = (cell?.match(/`[^`]+`/g) ?? []).flatMap((span) => span.slice(1, -1).split('…'));
    for (const fragment of fragments.filter((part) => !strings.includes(part.trim())))
      problems.push({ file, line: position + 1, message: `No message says "${fragment.trim()}".` });
  }
  return problems;
}

/** Run together, since a long message is a sum of strings. */
function stringsIn(path: string): string {
  let strings = '';
  const visit = (node: ts.Node): void => {
    if (ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node)) strings += node.text;
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile(path, ts.sys.readFile(path) ?? '', ts.ScriptTarget.Latest));
  return strings;
}
