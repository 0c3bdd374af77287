import { dirname } from 'node:path';
import ts from 'typescript';

const base: unknown = ts.readConfigFile('tsconfig.base.json', (path) => ts.sys.readFile(path)).config;

// With no `paths`, `keelson` is the built package. Without `skipLibCheck`, a broken build shows in its entries,
// where it would otherwise make every name `any`.
const options: ts.CompilerOptions = {
  ...ts.parseJsonConfigFileContent(base, ts.sys, process.cwd()).options,
  types: ['node', 'mocha'],
  noEmit: true,
  skipLibCheck: false,
};

const parsed = new Map<string, ts.SourceFile | undefined>();

/** A program of `roots`, in which `unsaved` gives the text of the paths that are not on disk. */
export function compile(roots: string[], unsaved = new Map<string, string>()): ts.Program {
  const host = ts.createCompilerHost(options);
  const parse = host.getSourceFile.bind(host);
  host.readFile = (path) => unsaved.get(path) ?? ts.sys.readFile(path);
  host.fileExists = (path) => unsaved.has(path) || ts.sys.fileExists(path);
  host.directoryExists = (path) =>
    ts.sys.directoryExists(path) || [...unsaved.keys()].some((file) => dirname(file).startsWith(path));
  host.getSourceFile = (path, version) => {
    if (!parsed.has(path)) parsed.set(path, parse(path, version));
    return parsed.get(path);
  };
  return ts.createProgram(roots, options, host);
}

export function exportsOf(program: ts.Program, path: string): Set<string> {
  const checker = program.getTypeChecker();
  const source = program.getSourceFile(path);
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${path} is missing. Run \`npm run build\` first.`);
  return new Set(checker.getExportsOfModule(module).map(({ name }) => name));
}
