import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readPage, type Page, type Problem } from './markdown.js';

// [text](target), [label]: target, and HTML's href and src.
const links = /\]\(<?([^\s)>]+)|^\s*\[[^\]^]+\]:\s+(\S+)|\b(?:href|src)="([^"]+)"/g;

/** Finds the relative links whose file or heading does not exist. */
export function checkLinks({ file, prose }: Page): Problem[] {
  return prose.flatMap((text, position) =>
    [...text.replace(/`[^`]*`/g, '').matchAll(links)].flatMap((match) => {
      const message = faultOf(match[1] ?? match[2] ?? match[3] ?? '', file);
      return message ? [{ file, line: position + 1, message }] : [];
    }),
  );
}

function faultOf(link: string, from: string): string | undefined {
  if (/^[a-z]+:/i.test(link)) return undefined;
  const [path, anchor] = decodeURI(link).split('#');
  const target = path ? join(dirname(from), path) : from;
  if (!existsSync(target)) return `The link ${link} leads to no file.`;

  const page = target.endsWith('.md') ? target : join(target, 'README.md');
  if (!anchor || !existsSync(page) || anchorsOf(readPage(page)).has(anchor)) return undefined;
  return `The link ${link} leads to no heading.`;
}

/** As GitHub makes them. */
function anchorsOf({ prose }: Page): Set<string> {
  const anchors = new Set<string>();
  for (const heading of prose.filter((text) => /^#{1,6} /.test(text))) {
    const slug = heading
      .replace(/^#+ +|\]\([^)]*\)/g, '')
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}
