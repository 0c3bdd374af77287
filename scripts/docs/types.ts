import { relative, resolve } from 'node:path';
import ts from 'typescript';
import { compile, exportsOf } from './compiler.js';
import type { Page, Problem } from './markdown.js';
import { samplesOf, type Provider, type Sample } from './samples.js';

const prelude = resolve('scripts/docs/prelude.ts');
const entries = ['index', 'kinds', 'testing'].map((name) => resolve(`dist/${name}.d.ts`));

// The lines that are added to a block import and export types without saying `type`.
const typeOnlyCodes = new Set([1205, 1448, 1484, 1485]);

/** Type-checks the pages' ```ts blocks in one program. */
export function checkTypes(pages: Page[]): Problem[] {
  const library = compile([prelude, ...entries]);
  const providerOf = (path: string): Provider => ({
    specifier: path.replace(/(\.d)?\.ts$/, '.js'),
    names: exportsOf(library, path),
  });
  const samples = pages.flatMap((page) => samplesOf(page, providerOf(prelude), entries.map(providerOf)));

  const roots = [...entries, prelude, ...samples.map(({ path }) => path)];
  const program = compile(roots, new Map(samples.map(({ path, text }) => [path, text])));
  return roots.flatMap((root) => {
    const source = program.getSourceFile(root);
    const sample = samples.find(({ path }) => path === root);
    return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)].flatMap(
      (diagnostic) => locate(diagnostic, root, sample) ?? [],
    );
  });
}

function locate(diagnostic: ts.Diagnostic, path: string, sample: Sample | undefined): Problem | undefined {
  const { file, start = 0, code, messageText } = diagnostic;
  const offset = file?.getLineAndCharacterOfPosition(start).line ?? 0;
  const message = `TS${code}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
  if (!sample) return { file: relative('.', path), line: offset + 1, message };

  const isAdded = offset === 0 || offset > sample.block.code.length;
  if (isAdded && typeOnlyCodes.has(code)) return undefined;
  return { file: sample.file, line: sample.block.line + offset, message };
}
