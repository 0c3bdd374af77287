import { isJsonObject, setField, type JsonObject } from '@keelson/resource';
import { isAlias, isScalar, isSeq, type Alias, type LineCounter, type ParsedNode, type YAMLMap } from 'yaml';
import { formatSize, limits, tooDeep } from './limits.js';
import { errorAt, Places } from './place.js';
import { scalarValue } from './scalars.js';

/** What a value costs beside its text, so that aliases of empty values count too. */
const bytesPerValue = 16;

/**
 * Turns the nodes of one file into JSON. The parser's own `toJS` forgets lines, and limits the number of
 * aliases where what matters is their size.
 */
export class ValueBuilder {
  readonly places: Places;
  readonly #file: string;
  readonly #lines: LineCounter;
  readonly #anchors = new Map<string, ParsedNode>();
  /** An anchor's name may be reused, so an alias keeps the node it meant where it was written. */
  readonly #targets = new Map<Alias, ParsedNode>();
  /** The aliases being expanded, outermost first. */
  readonly #expanding = new Set<Alias.Parsed>();
  #aliasBytes = 0;

  constructor(file: string, lines: LineCounter) {
    this.places = new Places(file);
    this.#file = file;
    this.#lines = lines;
  }

  document(contents: ParsedNode | null): unknown {
    this.#anchors.clear();
    this.#targets.clear();
    return this.#value(contents, 0);
  }

  #value(node: ParsedNode | null, depth: number): unknown {
    if (node === null) return null;
    if (depth > limits.depth) throw this.#error(node, tooDeep);
    if (this.#expanding.size > 0) this.#charge(node);
    else if (node.anchor) this.#anchors.set(node.anchor, node);

    if (isAlias(node)) return this.#expand(node, depth);
    if (isScalar(node)) return scalarValue(node);
    if (!isSeq(node)) return this.#map(node, depth);
    const list = node.items.map((item) => this.#value(item, depth + 1));
    this.places.set(list, this.#lineOf(node));
    return list;
  }

  #map(node: YAMLMap.Parsed, depth: number): JsonObject {
    const map: JsonObject = {};
    const lines = new Map<string, number>();
    for (const pair of node.items) {
      const key = this.#value(pair.key, depth + 1);
      const value = this.#value(pair.value, depth + 1);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        this.#merge(map, value, pair.key);
        continue;
      }
      if (typeof key !== 'string' && typeof key !== 'number' && typeof key !== 'boolean') {
        throw this.#error(node, 'a key is not text. Quote it or, if this is a template, render it first.');
      }
      const name = String(key);
      // YAML would take the line for a key of an outer map.
      if (name.startsWith('\u00A0') && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        throw this.#error(pair.key, 'the line is indented with non-breaking spaces. Use plain ones.');
      }
      const first = lines.get(name);
      if (first !== undefined) {
        const advice = depth === 0 ? 'Remove one, or put --- between documents.' : 'Remove one.';
        throw this.#error(pair.key, `the key ${JSON.stringify(name)} is on line ${first} too. ${advice}`);
      }
      lines.set(name, this.#lineOf(pair.key));
      setField(map, name, value);
    }
    this.places.set(map, this.#lineOf(node), lines);
    return map;
  }

  /** As in kubectl, a merge replaces the keys above it, and the first of several sources wins. */
  #merge(map: JsonObject, value: unknown, key: ParsedNode): void {
    const sources: unknown[] = Array.isArray(value) ? value : [value];
    for (const source of sources.toReversed()) {
      if (!isJsonObject(source)) throw this.#error(key, '<< merges only maps. Give it a map or its alias.');
      for (const [name, field] of Object.entries(source)) setField(map, name, field);
    }
  }

  #expand(alias: Alias.Parsed, depth: number): unknown {
    const target = this.#targets.get(alias) ?? this.#anchors.get(alias.source);
    if (!target) throw this.#error(alias, `*${alias.source} has no anchor above it. Add one, or quote it.`);
    if (this.#expanding.has(alias)) {
      throw this.#error(alias, `*${alias.source} is inside its own anchor. Write the value out.`);
    }
    this.#targets.set(alias, target);
    this.#expanding.add(alias);
    const value = this.#value(target, depth);
    this.#expanding.delete(alias);
    return value;
  }

  #charge(node: ParsedNode): void {
    this.#aliasBytes += bytesPerValue + (isScalar(node) ? node.source.length : 0);
    if (this.#aliasBytes <= limits.aliasBytes) return;
    const [outermost = node] = this.#expanding;
    throw this.#error(
      outermost,
      `aliases expand to more than the limit of ${formatSize(limits.aliasBytes)}. Use fewer, or split the file.`,
    );
  }

  #lineOf(node: ParsedNode): number {
    return this.#lines.linePos(node.range[0]).line;
  }

  #error(node: ParsedNode, problem: string): Error {
    return errorAt({ file: this.#file, line: this.#lineOf(node) }, problem);
  }
}
