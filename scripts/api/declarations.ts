import ts from 'typescript';

export function parse(text: string): readonly ts.Statement[] {
  return ts.createSourceFile('api.d.ts', text, ts.ScriptTarget.Latest, true).statements;
}

/** Undefined for an import or a list of exports. */
export function nameOf(statement: ts.Statement): string | undefined {
  const declaration = ts.isVariableStatement(statement)
    ? statement.declarationList.declarations[0]
    : statement;
  return ts.getNameOfDeclaration(declaration as ts.Declaration)?.getText();
}

/** By its keyword or, where its name is also a global's, by `export { Name_2 as Name }`. */
export function isExported(statement: ts.Statement): boolean {
  if (statement.getFirstToken()?.kind === ts.SyntaxKind.ExportKeyword) return true;
  return statement
    .getSourceFile()
    .statements.filter(ts.isExportDeclaration)
    .flatMap(({ exportClause }) =>
      exportClause && ts.isNamedExports(exportClause) ? exportClause.elements : [],
    )
    .some(({ name, propertyName = name }) => propertyName.text === nameOf(statement));
}

/** Tells a declaration from another of the same name, and survives API Extractor's sorting and its `_2`. */
export function identityOf(statement: ts.Statement): string {
  const members =
    ts.isInterfaceDeclaration(statement) || ts.isClassDeclaration(statement)
      ? [...statement.members].map((member) => member.name?.getText()).sort()
      : [];
  return JSON.stringify([statement.kind, nameOf(statement)?.replace(/_\d+$/, ''), members]);
}

export function usesAny(node: ts.Node): boolean {
  return node.kind === ts.SyntaxKind.AnyKeyword || (ts.forEachChild(node, usesAny) ?? false);
}

/** Without comments, so that a reworded one is no change of the API. */
export function print(statement: ts.Statement): string {
  return ts
    .createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed })
    .printNode(ts.EmitHint.Unspecified, statement, statement.getSourceFile());
}
