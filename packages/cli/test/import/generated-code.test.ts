import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { crdOf, Ferry, keelsonImport, object, save, scratch } from './support.js';

const awkward = [
  '*/ export const escaped = 1; /*',
  "'; export const escaped = 1; '",
  '"\'`${escaped}`\\',
  'a\nb\u2028c\u202Ed\u00A0\0',
  '@ts-nocheck @deprecated @internal',
  '__proto__',
  'a-b',
  'aB',
  'aBDraft',
  '1',
  '',
];

const Odd = crdOf('Odd', {
  ...object(
    Object.fromEntries(
      awkward.map((text) => [
        text,
        { ...object({ value: { type: 'string', enum: [text], default: text } }), description: text },
      ]),
    ),
  ),
  description: awkward.join('\n'),
});

const clashing = ['Record', 'Kind', 'Object', 'Custom', 'Two-words'].map((kind) =>
  crdOf(kind, object({ meta: object({ a: { type: 'object' } }), object: object({ a: {} }) }), 'Cluster'),
);

const usage = `
import { mergeFrom, mergePatch, Reconciler, type Context, type Draft } from 'keelson';
import { Ferry } from './example.com/v1/ferry.js';
import { Kind } from './example.com/v1/kind.js';
import type { Odd } from './example.com/v1/odd.js';

const draft: Draft<Ferry> = Ferry.make({ metadata: {}, spec: { route: 'a', stops: [{}], fuel: null, port: 1 } });
// @ts-expect-error
Ferry.make({ metadata: {}, spec: {} });
// @ts-expect-error
Ferry.make({ metadata: {}, spec: { route: 'a', fuel: 'coal' } });
// @ts-expect-error
Ferry.make({ metadata: {}, spec: { route: 'a', cargo: { data: 1 } } });
Ferry.make({ metadata: {}, spec: { route: 'a', extras: { a: 1 }, cargo: { apiVersion: 'v1', kind: 'A', b: 1 } } });
declare const metadata: import('keelson').ObjectMeta;
Ferry.make({ metadata: {}, spec: { route: 'a', claim: { metadata } } });

export class FerryReconciler extends Reconciler<Ferry> {
  readonly kind = Ferry;
  async reconcile(ferry: Ferry, { client }: Context): Promise<void> {
    ferry.metadata.namespace satisfies string;
    ferry.spec.stops?.map((stop) => stop.wait satisfies number);
    (await client.create(draft)).spec.decks satisfies number;
    await client.status().apply({ ...ferry, status: { aboard: 1 } });
    // @ts-expect-error
    await client.status().apply({ ...ferry, status: { aboard: 'one' } });
    await client.patch(ferry, mergeFrom(ferry));
    await client.patch(ferry, mergePatch({ spec: { decks: 2, fares: { a: null } } }));
    // @ts-expect-error
    await client.patch(ferry, mergePatch({ spec: { deks: 2 } }));
    // @ts-expect-error
    (await client.get(Kind, { name: 'a' })).metadata.namespace satisfies string;
  }
}

declare const odd: Required<Odd>;
${awkward.map((text) => `odd[${JSON.stringify(text)}].value satisfies ${JSON.stringify(text)};`).join('\n')}
`;

describe('the code that keelson import writes', () => {
  const folderNamed = scratch();
  let output: string;
  let files: string[];

  before(async () => {
    output = folderNamed('project');
    const printed = await keelsonImport(save(output, Ferry, Odd, ...clashing), '-o', output);
    files = printed.map((line) => line.replace('Wrote ', ''));
  });

  it("type-checks in a reconciler as Keelson's own kinds do", () => {
    writeFileSync(join(output, 'package.json'), '{ "type": "module" }');
    writeFileSync(join(output, 'usage.ts'), usage);
    const program = ts.createProgram([...files, join(output, 'usage.ts')], {
      module: ts.ModuleKind.NodeNext,
      strict: true,
      noUnusedLocals: true,
      verbatimModuleSyntax: true,
      skipLibCheck: true,
      types: [],
      paths: { keelson: [fileURLToPath(new URL('../../../../src/index.ts', import.meta.url))] },
    });
    const problems = ts
      .getPreEmitDiagnostics(program)
      .map(
        ({ file, messageText }) =>
          `${file?.fileName ?? ''}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
      );
    assert.deepEqual(problems, []);
  });

  it("keeps a CRD's text from becoming code, a tag or an invisible character", () => {
    const text = readFileSync(join(output, 'example.com', 'v1', 'odd.ts'), 'utf8');
    const { statements } = ts.createSourceFile('odd.ts', text, ts.ScriptTarget.Latest, true);
    assert.deepEqual(
      statements.filter((one) => !ts.isInterfaceDeclaration(one)).map(({ kind }) => kind),
      [ts.SyntaxKind.ImportDeclaration, ts.SyntaxKind.VariableStatement, ts.SyntaxKind.TypeAliasDeclaration],
    );
    assert.equal(statements.flatMap((one) => ts.getJSDocTags(one)).length, 0);
    assert.doesNotMatch(text, /[^\n -~]/);
  });
});
