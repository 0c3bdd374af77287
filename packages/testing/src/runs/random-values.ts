import { getChild } from '@keelson/fields';
import { formatPath, getField, isEqual, isJsonObject, type PathStep } from '@keelson/resource';
import { numberAlike } from './end-state.js';
import { toState, type Snapshot } from './snapshot.js';

/** Where a run keeps a random value: between `prefix` and `suffix`, in the field at `path` or in the name of one of its parts. */
interface Source {
  path: PathStep[];
  isName: boolean;
  prefix: string;
  suffix: string;
  examples: [string, string];
}

const mostSources = 200;
/** That of a SHA-256 in hex. */
const longestWord = 64;
/** A shorter value may be part of any text by chance, so it is replaced only where the whole text is the same. */
const shortestSought = 6;
/** A smaller number that varies is a count which depends on timing, and neither a time nor an id. */
const smallestRandomNumber = 1000;

/**
 * The values that differ between two undisturbed runs: a password, an id from outside, or a checksum that covers the namespace.
 * Each gets a placeholder of its own, wherever it turns up. So a URL that holds another password than the Secret still differs.
 */
export class RandomValues {
  readonly #sources: Source[] = [];

  get fields(): string[] {
    return this.#sources.map(({ path: [id, ...path], isName, prefix, suffix }) => {
      const field = [typeof id === 'string' ? id : [], formatPath('', path) || []].flat().join(': ');
      return [field || [], isName ? `${prefix}*${suffix}` : []].flat().join(' ');
    });
  }

  /** Takes the same step of two runs in which all was the same. */
  learn(first: Snapshot, second: Snapshot): void {
    const known = new Set(this.#sources.map((source) => JSON.stringify(source)));
    while (this.#sources.length < mostSources) {
      // The shortest first, as a longer one may only differ by holding it.
      const [source] = listSources(toTree(this.mask(first)), toTree(this.mask(second)))
        .filter((each) => !known.has(JSON.stringify(each)))
        .sort((a, b) => a.examples[0].length - b.examples[0].length);
      if (!source) return;
      known.add(JSON.stringify(source));
      this.#sources.push(source);
    }
  }

  mask(snapshot: Snapshot): Snapshot {
    let masked = snapshot;
    for (const [position, source] of this.#sources.entries())
      for (const value of readValues(toTree(masked), source)) {
        const { prefix, suffix } = source;
        const placeholder = `<random ${position + 1}>`;
        const replace = (text: string): string => {
          if (value.length >= shortestSought) return text.replaceAll(value, placeholder);
          return text === prefix + value + suffix ? prefix + placeholder + suffix : text;
        };
        masked = masked.map((entry) => ({
          ...entry,
          id: replace(entry.id),
          masked: replaceTexts(entry.masked, replace),
        }));
      }
    return masked === snapshot ? snapshot : numberAlike(masked);
  }
}

function toTree(snapshot: Snapshot): object {
  return Object.fromEntries(toState(snapshot));
}

function toText(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  return typeof value === 'number' && value >= smallestRandomNumber ? String(value) : undefined;
}

function listSources(first: unknown, second: unknown, path: PathStep[] = []): Source[] {
  if (isEqual(first, second)) return [];
  if (typeof first !== 'object' || typeof second !== 'object')
    return findSource(path, false, toText(first), toText(second));
  const [ours, theirs] = [listNames(first), listNames(second)];
  const added = theirs.filter((name) => !ours.includes(name));
  if (Array.isArray(first) && ours.length < first.length)
    return first.flatMap((item, position) =>
      listSources(item, getChild(second, position), [...path, position]),
    );
  return ours.flatMap((name) =>
    theirs.includes(name)
      ? listSources(getChild(first, { name }), getChild(second, { name }), [
          ...path,
          Array.isArray(first) ? { name } : name,
        ])
      : added.flatMap((other) => findSource(path, true, name, other)),
  );
}

/** Of an object's fields, or of a list's items. */
function listNames(value: unknown): string[] {
  if (!Array.isArray(value)) return isJsonObject(value) ? Object.keys(value) : [];
  return value.map((item) => getField(item, 'name')).filter((name) => typeof name === 'string');
}

function findSource(path: PathStep[], isName: boolean, first?: string, second?: string): Source[] {
  if (first === undefined || second === undefined) return [];
  // By whole words, as two random values often begin or end alike. Two keys in base64 may even share words, so those go by lines.
  const byWords = splitAtDifference(first, second, /[a-zA-Z0-9]+|[^]/g);
  const parts =
    byWords.examples[0].length > longestWord ? splitAtDifference(first, second, /.+|[^]/g) : byWords;
  // Two short words, such as two phases, show a race.
  const areWords = parts.examples.every((text) => /^[A-Z]?[a-z]{1,7}$/.test(text));
  return areWords || !looksAlike(...parts.examples) ? [] : [{ path, isName, ...parts }];
}

function splitAtDifference(first: string, second: string, token: RegExp): Omit<Source, 'path' | 'isName'> {
  const [a, b]: [string[], string[]] = [first.match(token) ?? [], second.match(token) ?? []];
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const middle = (tokens: string[]): string => tokens.slice(head, tokens.length - tail).join('');
  return {
    prefix: a.slice(0, head).join(''),
    suffix: a.slice(a.length - tail).join(''),
    examples: [middle(a), middle(b)],
  };
}

/** Whether one generator may have made both. That keeps an empty or default value from passing for a random one. */
function looksAlike(a: string, b: string): boolean {
  const leeway = Math.max(3, a.length / 10);
  const isNoWord = (text: string): boolean => text.length > longestWord || /\d/.test(text);
  return a.length === b.length || (isNoWord(a) && isNoWord(b) && Math.abs(a.length - b.length) <= leeway);
}

function readValues(tree: object, { path, isName, prefix, suffix, examples }: Source): string[] {
  const field = path.reduce<unknown>(getChild, tree);
  const isHex = (text: string): boolean => /^[0-9a-f]+$/.test(text);
  return (isName ? listNames(field) : [field])
    .flatMap((each) => toText(each) ?? [])
    .filter((text) => text.startsWith(prefix) && text.endsWith(suffix))
    .map((text) => text.slice(prefix.length, text.length - suffix.length))
    .filter((value) => value !== '' && examples.some((example) => looksAlike(value, example)))
    .filter((value) => !isName || !examples.every(isHex) || isHex(value));
}

function replaceTexts(value: unknown, replace: (text: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => replaceTexts(item, replace));
  if (isJsonObject(value)) {
    const fields = Object.entries(value)
      .filter(([, field]) => field !== undefined)
      .map(([name, field]) => ({ id: replace(name), masked: replaceTexts(field, replace) }));
    return Object.fromEntries(numberAlike(fields).map(({ id, masked }) => [id, masked]));
  }
  const text = toText(value);
  return text === undefined || replace(text) === text ? value : replace(text);
}
