import ts from 'typescript';

export interface Names {
  /** Every identifier, so more than the code needs from elsewhere. */
  mentioned: Set<string>;
  /** What the top level declares or imports. */
  declared: Set<string>;
  hasImports: boolean;
}

export function namesIn(code: string): Names {
  const source = ts.createSourceFile('sample.ts', code, ts.ScriptTarget.Latest);
  const mentioned = new Set<string>();
  const visit = (node: ts.Node): void => {
    if (ts.isIdentifier(node)) mentioned.add(node.text);
    ts.forEachChild(node, visit);
  };
  visit(source);
  return {
    mentioned,
    declared: new Set(source.statements.flatMap(declaredBy)),
    hasImports: source.statements.some(ts.isImportDeclaration),
  };
}

function declaredBy(node: ts.Node | undefined): string[] {
  if (!node || ts.isExpressionStatement(node)) return [];
  if (ts.isIdentifier(node)) return [node.text];
  if (ts.isVariableStatement(node)) return node.declarationList.declarations.flatMap(declaredBy);
  if (ts.isImportDeclaration(node))
    return [node.importClause?.name, node.importClause?.namedBindings].flatMap(declaredBy);
  if (ts.isNamedImports(node) || ts.isObjectBindingPattern(node) || ts.isArrayBindingPattern(node))
    return node.elements.flatMap(declaredBy);
  return declaredBy((node as ts.NamedDeclaration).name);
}
