import { isAlias, isMap, isScalar, type Document, type ParsedNode, type YAMLMap } from 'yaml';
import { formatSize, limits, tooDeep } from './limits.js';
import { errorAt, type Places } from './place.js';

/** What a value costs beside its text, so that aliases of empty values count too. */
const bytesPerValue = 16;

/** Where the parser's messages quote the file, which may hold a Secret's values. */
const quotation = /(?<=\w): .*|(?<=escape sequence) .*/s;

/** How large a node is once its aliases are expanded. */
interface Extent {
  bytes: number;
  depth: number;
}

/**
 * Refuses broken YAML, keys that JSON cannot hold, and documents that would expand beyond the limits.
 * The library's `maxAliasCount` is not enough: it counts an empty list as nothing and a long text as one,
 * and it lets an alias sit inside its own anchor.
 */
export function checkDocuments(documents: Document.Parsed[], places: Places): void {
  const anchors = new Map<string, ParsedNode>();
  const extents = new Map<ParsedNode, Extent>();
  let aliasBytes = 0;
  let aliasCount = 0;

  function measure(node: ParsedNode | null, level: number): Extent {
    if (!node) return { bytes: 0, depth: 0 };
    const refuse = (problem: string): Error => errorAt(places.atNode(node), problem);
    if (level > limits.depth) throw refuse(tooDeep);
    if (isAlias(node)) {
      // The library resolves each alias by a search through the aliases above it, which takes quadratic time.
      if (++aliasCount > limits.aliasCount)
        throw refuse(`there are more than ${limits.aliasCount} aliases. Use fewer.`);
      const target = anchors.get(node.source);
      if (!target)
        throw refuse('this alias has no anchor above it. Add one, or quote a value that starts with *.');
      const extent = extents.get(target);
      if (!extent) throw refuse(`*${node.source} is inside its own anchor. Write the value out.`);
      if (level + extent.depth > limits.depth) throw refuse(tooDeep);
      aliasBytes += extent.bytes;
      if (aliasBytes <= limits.aliasBytes) return extent;
      throw refuse(`aliases expand to more than the limit of ${formatSize(limits.aliasBytes)}. Use fewer.`);
    }
    if (node.anchor) anchors.set(node.anchor, node);
    const extent = { bytes: bytesPerValue + (isScalar(node) ? node.source.length : 0), depth: 0 };
    for (const child of listChildren(node)) {
      const { bytes, depth } = measure(child, level + 1);
      extent.bytes += bytes;
      extent.depth = Math.max(extent.depth, depth + 1);
    }
    if (isMap(node)) checkKeys(node, level);
    if (node.anchor) extents.set(node, extent);
    return extent;
  }

  function checkKeys(map: YAMLMap.Parsed, level: number): void {
    const seen = new Map<string, ParsedNode>();
    for (const { key } of map.items) {
      const refuse = (problem: string): Error => errorAt(places.atNode(key), problem);
      const scalar = isAlias(key) ? anchors.get(key.source) : key;
      if (!isScalar(scalar) || scalar.value === null)
        throw refuse('a key is not text. Quote it or, if this is a template, render it first.');
      // A map may have several `<<` keys.
      if (scalar.addToJSMap) continue;
      const name = scalar.toString();
      // YAML would silently take such a line for a key of an outer map.
      if (name.startsWith('\u00A0') && scalar.type === 'PLAIN')
        throw refuse('the line is indented with non-breaking spaces. Use plain ones.');
      const first = seen.get(name);
      if (first) {
        const advice = level === 0 ? 'Remove one, or put --- between documents.' : 'Remove one.';
        throw refuse(
          `the key ${JSON.stringify(name)} is on line ${places.atNode(first).line} too. ${advice}`,
        );
      }
      seen.set(name, key);
    }
  }

  for (const { errors, contents } of documents) {
    const error = errors.find(({ code }) => code === 'RESOURCE_EXHAUSTION') ?? errors[0];
    if (error) {
      const invalid = `this is not valid YAML or JSON: ${error.message.replace(quotation, '')}. Correct it.`;
      throw errorAt(places.atOffset(error.pos[0]), error.code === 'RESOURCE_EXHAUSTION' ? tooDeep : invalid);
    }
    anchors.clear();
    measure(contents, 0);
  }
}

function listChildren(node: ParsedNode): (ParsedNode | null)[] {
  if (isMap(node)) return node.items.flatMap(({ key, value }) => [key, value]);
  return 'items' in node ? node.items : [];
}
