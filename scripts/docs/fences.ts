import type { Block, Page, Problem } from './markdown.js';

const languages = ['ts', 'sh', 'text', 'yaml', 'json', 'go', 'dockerfile', 'mermaid'];

/** Finds the blocks that could hold TypeScript and escape the compiler. */
export function checkFences({ file, blocks }: Page): Problem[] {
  return blocks.flatMap((block) => {
    const message = faultOf(block);
    return message ? [{ file, line: block.line, message }] : [];
  });
}

function faultOf({ language, code, closed }: Block): string | undefined {
  if (!closed) return 'This block is never closed.';
  if (!languages.includes(language)) return `Mark this block as one of: ${languages.join(', ')}.`;
  if (code.some((text) => /@ts-(nocheck|ignore)/.test(text))) return 'This block turns the compiler off.';
  return undefined;
}
