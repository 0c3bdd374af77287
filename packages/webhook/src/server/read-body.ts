import type { IncomingMessage } from 'node:http';

/** The caller sent something other than a review, or more than the server can hold. */
export class BadReviewError extends Error {
  readonly code: number;

  constructor(message: string, code = 400) {
    super(message);
    this.code = code;
  }
}

const mebibyte = 1024 * 1024;
/** etcd stores 1.5 MiB for an object. An update has two, and JSON's escapes can make text several times as long. */
const maxBytes = 16 * mebibyte;
/** The densest real objects, which are mostly `managedFields`, have about one value for every 12 bytes. */
const maxValues = 300_000;
const maxDepth = 500;

/** A review's weight estimates the memory that it takes while a handler has it. */
const weights = { review: 16 * 1024, byte: 3, value: 150 };
const maxWeightInFlight = 48 * mebibyte;
/** Room that only small reviews may use, so that a flood of large ones does not stop all others. */
const reserve = { weight: 16 * mebibyte, forReviewsUpTo: mebibyte };

const [quote, backslash, comma] = Buffer.from('"\\,');
const [openBrace, closeBrace, openBracket, closeBracket] = Buffer.from('{}[]');

/** Measures JSON as it arrives. Parsing first would be too late: 3 MB of `{}` take over 100 MB once parsed and copied. */
class JsonGauge {
  bytes = 0;
  values = 0;
  deepest = 0;
  #depth = 0;
  #inString = false;
  /** 1 when the last chunk ended between a backslash and the byte that it escapes. */
  #skip = 0;

  write(chunk: Buffer): void {
    let at = this.#skip;
    for (; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === quote) this.#inString = !this.#inString;
      else if (this.#inString) at += Number(byte === backslash);
      else if (byte === comma) this.values++;
      else if (byte === closeBrace || byte === closeBracket) this.#depth--;
      else if (byte === openBrace || byte === openBracket) {
        this.deepest = Math.max(this.deepest, ++this.#depth);
        // Each value follows a comma or an opening bracket. An empty object or list has none inside.
        if (chunk[at + 1] !== closeBrace && chunk[at + 1] !== closeBracket) this.values++;
      }
    }
    this.#skip = at - chunk.length;
    this.bytes += chunk.length;
  }
}

/** Reads the bodies of one server's reviews, within limits for each and for all together. */
export class BodyReader {
  #weightInFlight = 0;

  /** The body counts as in flight until `use` has settled. */
  async read<T>(incoming: IncomingMessage, use: (text: string) => Promise<T>): Promise<T> {
    const gauge = new JsonGauge();
    const chunks: Buffer[] = [];
    let weight = 0;
    const setWeight = (next: number): void => {
      this.#weightInFlight += next - weight;
      weight = next;
    };
    if (Number(incoming.headers['content-length']) > maxBytes) throw tooLarge();
    try {
      let refusal: Error | undefined;
      // After a refusal the rest is read and discarded. A caller that is cut off while it sends never sees the reason.
      for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        if (refusal) gauge.bytes += chunk.length;
        else gauge.write(chunk);
        if (gauge.bytes > maxBytes) throw tooLarge();
        if (refusal) continue;
        setWeight(weights.review + gauge.bytes * weights.byte + gauge.values * weights.value);
        chunks.push(chunk);
        refusal = this.#findRefusal(gauge, weight);
        if (!refusal) continue;
        chunks.length = 0;
        setWeight(0);
      }
      if (refusal) throw refusal;
      return await use(Buffer.concat(chunks.splice(0)).toString());
    } finally {
      setWeight(0);
    }
  }

  #findRefusal({ values, deepest }: JsonGauge, weight: number): Error | undefined {
    if (deepest > maxDepth)
      return new BadReviewError(`the body is nested over the limit of ${maxDepth} levels`, 413);
    if (values > maxValues)
      return new BadReviewError(`the body has over the limit of ${maxValues} values`, 413);
    const room = maxWeightInFlight + (weight <= reserve.forReviewsUpTo ? reserve.weight : 0);
    // A review that is nearly alone is let through, or the largest could never be served.
    const isOverloaded = this.#weightInFlight > room && this.#weightInFlight - weight > reserve.weight;
    return isOverloaded
      ? new BadReviewError('too many large reviews are being served. Try again', 429)
      : undefined;
  }
}

function tooLarge(): Error {
  return new BadReviewError(`the body is over the limit of ${maxBytes / mebibyte} MiB`, 413);
}
