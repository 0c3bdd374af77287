import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeText } from '@keelson/manifests';
import { operatorFile, type Project } from '../project/project.js';

/** Lines to put above each `// keelson:<marker>` comment. */
export type Wiring = Partial<Record<'imports' | 'resources' | 'components', string[]>>;

/** The operator file with the lines added, and every other byte as it was. */
export function wire({ directory }: Project, wiring: Wiring): Buffer {
  const path = join(directory, operatorFile);
  if (!existsSync(path))
    throw new Error(`${operatorFile} is missing, so there is nothing to add to. Restore it.`);
  // One character a byte, so that text in any encoding comes back as it was.
  let text = readFileSync(path, 'latin1');
  assertNotImported(text, wiring.imports ?? []);
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  for (const [marker, lines] of Object.entries(wiring)) {
    if (lines.length === 0) continue;
    // The lookbehind keeps a byte-order mark in front of the new lines.
    const comment = new RegExp(`(?<=^|^\xEF\xBB\xBF)(?<indent>[ \\t]*)// keelson:${marker}\\b`, 'm').exec(
      text,
    );
    if (!comment) {
      throw new Error(
        `${operatorFile} has lost its "// keelson:${marker}" comment. Nothing was written. Put it back, on a line of its own, where this belongs: ${lines.join(' ')}`,
      );
    }
    text =
      text.slice(0, comment.index) +
      lines.map((line) => (comment.groups?.indent ?? '') + line + lineEnd).join('') +
      text.slice(comment.index);
  }
  return Buffer.from(text, 'latin1');
}

/** The module from which the operator file imports that name. */
export function sourceOfImport({ directory }: Project, name: string): string | undefined {
  const text = decodeText(readFileSync(join(directory, operatorFile)));
  return [...text.matchAll(/^import\s*\{([^}]*)\}\s*from\s*['"]([^'"]+)['"]/gm)].find(([, list = '']) =>
    list.split(',').some((entry) => entry.trim() === name),
  )?.[2];
}

function assertNotImported(text: string, imports: string[]): void {
  const taken = importedNames(text);
  const name = importedNames(imports.join('\n')).find((each) => taken.includes(each));
  if (name === undefined) return;
  throw new Error(
    `${operatorFile} imports a ${name} already. Nothing was written. Import that one under another name, with "as".`,
  );
}

function importedNames(text: string): string[] {
  return [...text.matchAll(/^import\s[^{;'"]*\{([^}]*)\}/gm)].flatMap(([, list = '']) =>
    list.split(',').flatMap((entry) => /[\w$]+(?=\s*$)/.exec(entry)?.[0] ?? []),
  );
}
