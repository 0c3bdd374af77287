import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { operatorFile, type Project } from '../project/project.js';

/** Lines to put above each `// keelson:<marker>` comment. */
export type Wiring = Partial<Record<'imports' | 'resources' | 'components', string[]>>;

/** The operator file with the lines added, and every other byte as it was. */
export function wire({ directory }: Project, wiring: Wiring): string {
  const path = join(directory, operatorFile);
  if (!existsSync(path))
    throw new Error(`${operatorFile} is missing, so there is nothing to add to. Restore it.`);
  let text = readFileSync(path, 'utf8');
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  for (const [marker, lines] of Object.entries(wiring)) {
    if (lines.length === 0) continue;
    const comment = new RegExp(`^\\uFEFF?(?<indent>[ \\t]*)// keelson:${marker}\\b`, 'm').exec(text);
    if (!comment) {
      throw new Error(
        `${operatorFile} has lost its "// keelson:${marker}" comment. Nothing was written. Put it back, on a line of its own, where this belongs: ${lines.join(' ')}`,
      );
    }
    const at = comment.index + Number(comment[0].startsWith('\uFEFF'));
    text =
      text.slice(0, at) +
      lines.map((line) => (comment.groups?.indent ?? '') + line + lineEnd).join('') +
      text.slice(at);
  }
  return text;
}
