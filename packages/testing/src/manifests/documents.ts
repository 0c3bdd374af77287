import { Composer, Lexer, LineCounter, Parser, type CST } from 'yaml';
import { adviceFor } from './advice.js';
import { limits, tooDeep } from './limits.js';
import { errorAt, type Places } from './place.js';
import { readText } from './text.js';
import { ValueBuilder } from './values.js';

export interface Documents {
  values: unknown[];
  places: Places;
}

/** Reads every document of a YAML or JSON file. An empty one is `null`. */
export async function readDocuments(file: string): Promise<Documents> {
  const text = await readText(file);
  assertFewTokens(file, text);
  const lines = new LineCounter();
  const builder = new ValueBuilder(file, lines);
  // The builder resolves scalars, and finds repeated keys in linear time.
  const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false });
  const values: unknown[] = [];
  for (const { errors, contents } of composer.compose(parse(file, text, lines), true, text.length)) {
    // The parser does not throw: it returns what it could make of the text.
    const [error] = errors;
    if (error) {
      const { line } = lines.linePos(error.pos[0]);
      const advice = adviceFor(text.split('\n', line).at(-1) ?? '');
      throw errorAt({ file, line }, `this is not valid YAML or JSON: ${error.message}. ${advice}`);
    }
    values.push(builder.document(contents));
  }
  return { values, places: builder.places };
}

/** Counting is many times cheaper than parsing. */
function assertFewTokens(file: string, text: string): void {
  // A character makes two tokens at most.
  if (text.length * 2 <= limits.tokens) return;
  const tokens = new Lexer().lex(text);
  for (let count = 1; !tokens.next().done; count++) {
    if (count > limits.tokens) {
      throw new Error(`${file} has more than the limit of ${limits.tokens} YAML tokens. Split it.`);
    }
  }
}

/** Feeds the parser by hand, to stop at deep nesting before anything recurses into it. */
function* parse(file: string, text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const token of new Lexer().lex(text)) {
    yield* parser.next(token);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > limits.depth + 2) {
      throw errorAt({ file, line: lines.linePos(parser.offset).line }, tooDeep);
    }
  }
  yield* parser.end();
}
