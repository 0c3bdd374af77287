import { readFileSync } from 'node:fs';

export interface Problem {
  file: string;
  line: number;
  message: string;
}

export interface Block {
  /** That of the opening fence, counted from 1. */
  line: number;
  language: string;
  code: string[];
  closed: boolean;
}

export interface Page {
  file: string;
  /** The file's lines, with those of fenced blocks left empty. */
  prose: string[];
  blocks: Block[];
}

/** Splits a Markdown file into prose and fenced blocks, also those in lists, quotes and HTML comments. */
export function readPage(file: string): Page {
  const page: Page = { file, prose: [], blocks: [] };
  let open: { block: Block; indent: number; fence: string } | undefined;

  for (const [position, text] of readFileSync(file, 'utf8').split(/\r?\n/).entries()) {
    const [, indent = '', fence = '', info = ''] =
      /^((?:[\s>]|[-*] |\d+\. )*)(`{3,}|~{3,})([^`]*)$/.exec(text) ?? [];
    page.prose.push(open || fence ? '' : text);

    if (open && fence.startsWith(open.fence) && !info.trim()) {
      open.block.closed = true;
      open = undefined;
    } else if (open) {
      open.block.code.push(text.replace(new RegExp(`^[\\s>]{0,${open.indent}}`), ''));
    } else if (fence) {
      const block: Block = { line: position + 1, language: info.trim(), code: [], closed: false };
      page.blocks.push(block);
      open = { block, indent: indent.length, fence };
    }
  }
  return page;
}
