import type { IncomingMessage } from 'node:http';
import type { Span } from '@keelson/client';
import { getField, isJsonObject, type JsonObject } from '@keelson/resource';
import { hasLongDigitRun, parseExactly, stringifyExactly } from '../numbers/exact-json.js';

/** Answers one kind of review at one path. */
export interface ReviewHandler {
  apiVersion: string;
  kind: string;
  /** In milliseconds. */
  timeout: number;
  /** Whether the response holds parts of the request's objects, whose integers must then not be rounded. */
  returnsObjects: boolean;
  /**
   * Takes the review's `request`, and gives its `response` without the uid. `exact` is the same request
   * from `parseExactly`. It is given only if the handler returns objects and they may hold large integers.
   */
  answer(request: JsonObject, signal: AbortSignal, span?: Span, exact?: JsonObject): Promise<object>;
}

/** The caller sent something other than a review. */
export class BadReviewError extends Error {
  readonly code: number;

  constructor(message: string, code = 400) {
    super(message);
    this.code = code;
  }
}

/** The API server takes requests of up to 3 MiB. An update has two such objects, and a conversion may have many. */
const maxReviewBytes = 32 * 1024 * 1024;

/** Resolves to the JSON text of the answering review. */
export async function review(
  handler: ReviewHandler,
  incoming: IncomingMessage,
  signal: AbortSignal,
  span: Span | undefined,
): Promise<string> {
  const { apiVersion, kind } = handler;
  if (incoming.method !== 'POST') throw new BadReviewError('only POST is served', 405);
  if (!/^application\/json\s*(;|$)/i.test(incoming.headers['content-type'] ?? ''))
    throw new BadReviewError('the content type has to be application/json', 415);

  const text = await readBody(incoming);
  const body = parseBody(text);
  const request = getField(body, 'request');
  if (
    getField(body, 'apiVersion') !== apiVersion ||
    getField(body, 'kind') !== kind ||
    !isJsonObject(request) ||
    typeof request.uid !== 'string'
  ) {
    throw new BadReviewError(`the body needs the apiVersion ${apiVersion}, the kind ${kind} and request.uid`);
  }
  const exact =
    handler.returnsObjects && hasLongDigitRun(text)
      ? (getField(parseExactly(text), 'request') as JsonObject)
      : undefined;
  const response = { ...(await handler.answer(request, signal, span, exact)), uid: request.uid };
  return (exact ? stringifyExactly : JSON.stringify)({ apiVersion, kind, response });
}

async function readBody(incoming: IncomingMessage): Promise<string> {
  const tooLarge = (): Error =>
    new BadReviewError(`the body is over the limit of ${maxReviewBytes / 1024 / 1024} MiB`, 413);
  if (Number(incoming.headers['content-length']) > maxReviewBytes) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  // Left open, so that the refusal can still be sent.
  for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxReviewBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function parseBody(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BadReviewError('the body is not JSON');
  }
}
