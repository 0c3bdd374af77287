import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { root } from '../support/run.js';
import { parse } from './declarations.js';

/** The declarations that the build generates from Kubernetes' models. */
export function generatedDeclarations(): ts.Statement[] {
  const folder = join(root, 'packages/resource/dist/kinds/generated');
  return ['built-in.d.ts', 'shapes.d.ts'].flatMap((file) => parse(readFileSync(join(folder, file), 'utf8')));
}

export interface KindExport {
  name: string;
  isValue: boolean;
  isDocumented: boolean;
}

/** What the built `keelson/kinds` exports, by name. */
export function exportsOfKinds(): KindExport[] {
  const path = join(root, 'dist/kinds.d.ts');
  const program = ts.createProgram([path], { module: ts.ModuleKind.NodeNext, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(path);
  const entry = file && checker.getSymbolAtLocation(file);
  if (!entry) throw new Error(`Cannot read ${path}. Run "npm run build".`);
  return checker
    .getExportsOfModule(entry)
    .map((exported) => {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      return {
        name: exported.name,
        isValue: (symbol.flags & ts.SymbolFlags.Value) !== 0,
        isDocumented: symbol.getDocumentationComment(checker).length > 0,
      };
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
