import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor';
import type ts from 'typescript';
import { root } from '../support/run.js';
import { parse } from './declarations.js';

/** What a built entry exports, and every type of Keelson's that this refers to, sorted by API Extractor. */
export function extract(entry: string): readonly ts.Statement[] {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-api-'));
  const file = join(root, 'dist', `${entry}.d.ts`);
  const compilerOptions = {
    module: 'nodenext',
    lib: ['es2023'],
    types: ['node'],
    strict: true,
    skipLibCheck: true,
  };
  try {
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: join(root, 'package.json'),
      configObject: {
        projectFolder: root,
        mainEntryPointFilePath: file,
        bundledPackages: ['@keelson/*'],
        newlineKind: 'lf',
        compiler: { overrideTsconfig: { compilerOptions, files: [file] } },
        apiReport: {
          enabled: true,
          reportFileName: entry,
          reportFolder: folder,
          reportTempFolder: join(folder, 'temp'),
          includeForgottenExports: true,
        },
      },
    });
    const { succeeded } = Extractor.invoke(config, {
      localBuild: true,
      // Its warnings are about release tags and TSDoc, which Keelson does not use.
      messageCallback: (message) => (message.handled = message.logLevel !== ExtractorLogLevel.Error),
    });
    const code = /```ts\n([^]*)```/.exec(readFileSync(join(folder, `${entry}.api.md`), 'utf8'))?.[1];
    if (!succeeded || !code) throw new Error(`API Extractor could not read ${file}.`);
    return parse(code);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** API Extractor says so in a comment above the declaration. */
export function isUndocumented(statement: ts.Statement): boolean {
  return statement.getFullText().slice(0, statement.getLeadingTriviaWidth()).includes('(undocumented)');
}
