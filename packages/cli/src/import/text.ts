// Whatever a CRD says enters generated code through one of these functions, so it cannot become code.

export const lineWidth = 110;

/** Controls, marks that reorder text, and spaces other than the plain one. */
const invisible = /(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}]/gu;

const escapeUnits = (text: string): string =>
  text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

export function stringLiteral(text: string): string {
  const json = JSON.stringify(text).replace(invisible, escapeUnits);
  return text.includes("'") ? json : `'${json.slice(1, -1).replaceAll('\\"', '"')}'`;
}

export function propertyKey(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : stringLiteral(name);
}

/** Keeps only ASCII letters and digits, so the result may be empty. */
export function pascalCase(name: string): string {
  return name
    .split(/[^A-Za-z\d]+/)
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('');
}

/** Returns the comment with its line break, or nothing for no text. */
export function docComment(text: string | undefined, indent = ''): string {
  const lines = (text ?? '')
    .replaceAll('*/', '*\\/')
    // Tools act on tags, and the compiler looks for this one even behind a backslash.
    .replaceAll('@internal', '&#64;internal')
    .replace(/(?<!\w)@/g, '\\@')
    .trim()
    .split(/\r\n?|[\n\u2028\u2029]/)
    .flatMap((line) => wrap(line.replace(invisible, ' ').trimEnd(), lineWidth - indent.length - 3));
  const [first = ''] = lines;
  if (lines.length === 1 && first === '') return '';
  if (lines.length === 1 && indent.length + first.length + 7 <= lineWidth)
    return `${indent}/** ${first} */\n`;
  return `${indent}/**\n${lines.map((line) => `${indent} * ${line}`.trimEnd()).join('\n')}\n${indent} */\n`;
}

function wrap(line: string, width: number): string[] {
  if (line.length <= width) return [line];
  const lines: string[] = [];
  let current = '';
  for (const word of line.split(' ').filter(Boolean)) {
    if (current && current.length + word.length >= width) {
      lines.push(current);
      current = '';
    }
    current = current ? `${current} ${word}` : word;
  }
  return [...lines, current];
}
