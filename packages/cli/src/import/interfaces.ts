import { docComment, lineWidth, propertyKey } from './text.js';

/** The members of a union. Most types have one. */
export type Union = readonly Type[];

type Type = string | { items: Union };

export interface Member {
  name: string;
  type: Union;
  isOptional: boolean;
  doc?: string | undefined;
}

export interface Interface {
  name: string;
  base?: string;
  doc?: string | undefined;
  members: readonly Member[];
  /** Whether fields of any other name are allowed. */
  isOpen?: boolean;
}

export const formatUnion = (type: Union): string => type.map(formatType).join(' | ');

function formatType(type: Type): string {
  if (typeof type === 'string') return type;
  return type.items.length > 1 ? `(${formatUnion(type.items)})[]` : `${formatUnion(type.items)}[]`;
}

export function renderInterface({ name, base, doc, members, isOpen }: Interface): string {
  const head = `export interface ${name}${base ? ` extends ${base}` : ''}`;
  const rest = isOpen ? '  [field: string]: unknown;\n' : '';
  return `${docComment(doc)}${head} {\n${members.map(renderMember).join('')}${rest}}\n`;
}

/** Breaks long unions as Prettier does. */
function renderMember({ name, type, isOptional, doc }: Member): string {
  const key = `${docComment(doc, '  ')}  ${propertyKey(name)}${isOptional ? '?' : ''}:`;
  const flat = formatUnion(type);
  if (key.length - key.lastIndexOf('\n') + flat.length + 1 <= lineWidth) return `${key} ${flat};\n`;
  if (type.length > 1) return `${key}${breakUnion(type)};\n`;
  const [only] = type;
  return typeof only === 'object' && only.items.length > 1
    ? `${key} (${breakUnion(only.items)}\n  )[];\n`
    : `${key} ${flat};\n`;
}

function breakUnion(type: Union): string {
  const flat = `    ${formatUnion(type)}`;
  return flat.length < lineWidth ? `\n${flat}` : type.map((one) => `\n    | ${formatType(one)}`).join('');
}
