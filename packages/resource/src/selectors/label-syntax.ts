import { makeRequirement, type Requirement } from './requirement.js';

const tokenPattern = /!=|==|[!=(),<>]|[^!=(),<> \t\r\n]+/g;
const isWord = (token: string | undefined): token is string =>
  token !== undefined && /^[^!=(),<>]/.test(token);

const singleValueOperators = new Map<string | undefined, Requirement['operator']>([
  ['=', 'In'],
  ['==', 'In'],
  ['!=', 'NotIn'],
  ['>', 'GreaterThan'],
  ['<', 'LessThan'],
]);

class SelectorReader {
  readonly #text: string;
  readonly #tokens: string[];
  #position = 0;

  constructor(text: string) {
    this.#text = text;
    this.#tokens = text.match(tokenPattern) ?? [];
  }

  get #next(): string | undefined {
    return this.#tokens[this.#position];
  }

  selector(): Requirement[] {
    if (this.#tokens.length === 0) return [];
    const requirements = [this.#requirement()];
    while (this.#take(',')) requirements.push(this.#requirement());
    if (this.#next !== undefined) this.#fail('"," or the end');
    return requirements;
  }

  #requirement(): Requirement {
    const negated = this.#take('!');
    const key = this.#word() ?? this.#fail('a label key');
    if (negated) return makeRequirement(key, 'DoesNotExist');
    if (this.#next === undefined || this.#next === ',') return makeRequirement(key, 'Exists');
    if (this.#take('in')) return makeRequirement(key, 'In', this.#values());
    if (this.#take('notin')) return makeRequirement(key, 'NotIn', this.#values());
    const operator = singleValueOperators.get(this.#next) ?? this.#fail('=, ==, !=, in, notin, > or <');
    this.#position++;
    return makeRequirement(key, operator, [this.#word() ?? '']);
  }

  /** A gap stands for the empty value, so `()` holds one value. */
  #values(): string[] {
    if (!this.#take('(')) this.#fail('"("');
    const values = [this.#word() ?? ''];
    while (this.#take(',')) values.push(this.#word() ?? '');
    if (!this.#take(')')) this.#fail('"," or ")"');
    return values;
  }

  #word(): string | undefined {
    return isWord(this.#next) ? this.#tokens[this.#position++] : undefined;
  }

  #take(token: string): boolean {
    if (this.#next !== token) return false;
    this.#position++;
    return true;
  }

  #fail(expected: string): never {
    const found = this.#next === undefined ? 'the end' : JSON.stringify(this.#next);
    throw new TypeError(
      `Invalid label selector ${JSON.stringify(this.#text)}: expected ${expected}, but found ${found}. A selector looks like "app=web,tier in (a,b),!legacy".`,
    );
  }
}

export function parseLabelText(text: string): Requirement[] {
  return new SelectorReader(text).selector();
}

function formatRequirement({ key, operator, values }: Requirement): string {
  const list = values.join(',');
  switch (operator) {
    case 'In':
      return values.length === 1 ? `${key}=${list}` : `${key} in (${list})`;
    case 'NotIn':
      return values.length === 1 ? `${key}!=${list}` : `${key} notin (${list})`;
    case 'Exists':
      return key;
    case 'DoesNotExist':
      return `!${key}`;
    case 'GreaterThan':
      return `${key}>${list}`;
    case 'LessThan':
      return `${key}<${list}`;
  }
}

/** Writes requirements as a `labelSelector` parameter. No requirements give `''`, which selects everything. */
export function formatLabels(requirements: readonly Requirement[]): string {
  return requirements
    .map(({ key, operator, values }) => formatRequirement(makeRequirement(key, operator, values)))
    .join(',');
}
