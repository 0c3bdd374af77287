import type { IncomingMessage } from 'node:http';
import type { Span } from '@keelson/client';
import { getField, isJsonObject } from '@keelson/resource';

/** Answers one kind of review at one path. */
export interface ReviewHandler {
  apiVersion: string;
  kind: string;
  /** In milliseconds. */
  timeout: number;
  /** Takes the review's `request`, and gives its `response` without the uid. */
  answer(request: Record<string, unknown>, signal: AbortSignal, span?: Span): Promise<object>;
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

  const body = await readJson(incoming);
  const request = getField(body, 'request');
  if (
    getField(body, 'apiVersion') !== apiVersion ||
    getField(body, 'kind') !== kind ||
    !isJsonObject(request) ||
    typeof request.uid !== 'string'
  ) {
    throw new BadReviewError(`the body needs the apiVersion ${apiVersion}, the kind ${kind} and request.uid`);
  }
  return JSON.stringify({
    apiVersion,
    kind,
    response: { ...(await handler.answer(request, signal, span)), uid: request.uid },
  });
}

async function readJson(incoming: IncomingMessage): Promise<unknown> {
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
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new BadReviewError('the body is not JSON');
  }
}
