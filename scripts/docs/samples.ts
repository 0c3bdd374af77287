// Makes a module of each ```ts block. Only the module's first and last lines are not the block's own.
//
// - A block that starts with a comment such as `// src/api/website.ts` is that file, and has to import all it uses.
//   The page's blocks import it by relative path; where a path repeats, they get the last. To hide a file from
//   readers, put its block between the lines `<!--` and `-->`.
// - Any other block may use the names of its page's earlier blocks, and then those of prelude.ts. If it has no
//   imports, it may also use the exports of Keelson.
// - A comment above a block wraps it in that heading and braces:
//     <!-- inside: async function reconcile(): Promise<Result> -->
//     <!-- inside: abstract class Sample extends Reconciler<Website> -->
import { resolve } from 'node:path';
import type { Block, Page } from './markdown.js';
import { namesIn } from './names.js';

export interface Sample {
  /** Where the compiler sees it: in a folder for each page, which is not on disk. */
  path: string;
  text: string;
  file: string;
  block: Block;
}

/** A module from which a block gets names that it does not declare. */
export interface Provider {
  specifier: string;
  names: Set<string>;
  /** Before each exported name. It keeps what a block lends apart from what the block itself exports. */
  prefix?: string;
}

export function samplesOf({ file, prose, blocks }: Page, prelude: Provider, entries: Provider[]): Sample[] {
  const folder = resolve(`${file}.samples`);
  const earlier: Provider[] = [];

  return blocks
    .filter(({ language }) => language === 'ts')
    .map((block): Sample => {
      const above = prose.slice(Math.max(0, block.line - 3), block.line - 1).join('');
      const heading = /<!-- inside: (.+) -->/.exec(above)?.[1];
      const code = [heading ? `${heading} {` : '', ...block.code, heading ? '}' : ''].join('\n');
      const { mentioned, declared, hasImports } = namesIn(code);

      const name = fileNameOf(block);
      const isLast = name && blocks.findLast((other) => fileNameOf(other) === name) === block;
      const stem = resolve(folder, isLast ? name : `${name ?? 'line'}-${block.line}`);

      const providers = name ? [] : [...earlier, prelude, ...(hasImports ? [] : entries)];
      const imports = [...mentioned].flatMap((wanted) => {
        const provider = declared.has(wanted) ? undefined : providers.find(({ names }) => names.has(wanted));
        if (!provider) return [];
        return `import { ${provider.prefix ?? ''}${wanted} as ${wanted} } from ${JSON.stringify(provider.specifier)};`;
      });
      if (!heading) earlier.unshift({ specifier: `${stem}.js`, names: declared, prefix: '$' });
      const exports = [...declared].map((own) => `${own} as $${own}`);
      return {
        path: `${stem}.ts`,
        text: `${imports.join('')}${code}export { ${exports.join()} };`,
        file,
        block,
      };
    });
}

/** Without its extension. */
function fileNameOf({ language, code }: Block): string | undefined {
  return language === 'ts' ? /^\/\/ ([\w./-]+)\.ts$/.exec(code[0] ?? '')?.[1] : undefined;
}
