import ts from 'typescript';
import { identityOf, isExported, nameOf, print, usesAny } from './declarations.js';
import { extract, isUndocumented } from './extract.js';
import { exportsOfKinds, generatedDeclarations } from './kinds.js';

export interface Report {
  /** In `api/`. */
  file: string;
  text: string;
  /** What may not be in a public API, whatever the committed report says. */
  problems: string[];
}

const undocumented = (name: string): string => `${name} has no doc comment.`;
const untyped = (statement: ts.Statement): string =>
  `${nameOf(statement) ?? print(statement)} uses "any". Use "unknown", or a type parameter.`;

function page(entry: string, note: string, language: string, body: string): string {
  return `# ${entry}\n\nWritten by \`npm run api\`. ${note}\n\n\`\`\`${language}\n${body}\n\`\`\`\n`;
}

function entryReport(
  entry: string,
  all: readonly ts.Statement[],
  elsewhere: readonly ts.Statement[],
): Report {
  const known = new Set(elsewhere.map(identityOf));
  // The namespace is `keelson/kinds` as a whole, which `embedded` refers to.
  const isKinds = (each: ts.Statement): boolean => ts.isModuleDeclaration(each) && nameOf(each) === 'kinds';
  const own = all.filter(
    (each) =>
      !ts.isImportDeclaration(each) && (isExported(each) || !(isKinds(each) || known.has(identityOf(each)))),
  );
  const imports = all.filter(ts.isImportDeclaration).map(print).join('\n');
  const note = 'A declaration without `export` cannot be imported, but exports depend on its shape.';
  return {
    file: `${entry.replace('/', '-')}.md`,
    text: page(entry, note, 'ts', [imports, ...own.map(print)].join('\n\n')),
    problems: [
      ...own
        .filter((each) => isExported(each) && isUndocumented(each))
        .map((each) => undocumented(nameOf(each) ?? print(each))),
      ...own.filter(usesAny).map(untyped),
    ],
  };
}

function kindsReport(generated: readonly ts.Statement[]): Report {
  const exported = exportsOfKinds();
  const lines = exported.map(({ name, isValue }) => (isValue ? name : `type ${name}`));
  return {
    file: 'keelson-kinds.md',
    text: page('keelson/kinds', 'Names alone: the fields are those of Kubernetes.', 'text', lines.join('\n')),
    problems: [
      ...exported.filter(({ isDocumented }) => !isDocumented).map(({ name }) => undocumented(name)),
      ...generated.filter(usesAny).map(untyped),
    ],
  };
}

/** One for each entry of the built package. A type that several entries use is in the first report alone. */
export function makeReports(): Report[] {
  const generated = generatedDeclarations();
  const main = extract('index');
  return [
    kindsReport(generated),
    entryReport('keelson', main, generated),
    entryReport('keelson/testing', extract('testing'), [...generated, ...main]),
  ];
}
