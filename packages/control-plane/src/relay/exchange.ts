import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '../errors.js';
import { isClosed, reset, type Downstream, type Incoming } from './downstream.js';
import type { StreamingListProbe } from './streaming-list-probe.js';
import type { ActiveFault, Faults } from './faults.js';
import { describeRequest, type RelayedRequest } from './relayed-request.js';
import { RelayedWatch } from './relayed-watch.js';
import { failureStatus } from './status.js';
import { endToEndHeaders, type Upstream } from './upstream.js';

export interface RelayState {
  upstream: Upstream;
  faults: Faults;
  requests: RelayedRequest[];
  watches: Set<RelayedWatch>;
  streamingLists: StreamingListProbe;
}

/** Takes one request through the faults in three stages: waiting, refusal, and the answer. */
export async function exchange(state: RelayState, incoming: Incoming, response: Downstream): Promise<void> {
  const { faults, upstream, streamingLists } = state;
  const body = await buffer(incoming);
  const request = describeRequest(incoming, body.toString());
  const asksForItems = request.verb === 'watch' && request.query.get('sendInitialEvents') === 'true';
  if (asksForItems && (await streamingLists.areServed(upstream, incoming))) request.verb = 'list';
  state.requests.push(request);

  // The request goes on even if the client gives up meanwhile, like one that is already on the wire.
  await Promise.all(faults.covering(request, 'delay', 'hold').map(wait));

  const [refusal] = faults.covering(request, 'fail', 'reset', 'closeEmpty', 'hang');
  if (refusal) {
    refuse(refusal, request, response);
    return;
  }

  const [behind] = faults.covering(request, 'fallBehind');
  if (behind?.effect.type === 'fallBehind') {
    const query = new URLSearchParams(request.query);
    query.set('resourceVersion', behind.effect.resourceVersion);
    query.set('resourceVersionMatch', 'Exact');
    incoming.url = `${request.path}?${query.toString()}`;
    behind.hits++;
  }

  const answerFault = faults.covering(request, 'loseResponse', 'holdResponse')[0]?.claim();
  const answer = await upstream.forward(incoming, body).catch(() => undefined);
  // To the client, a server that is away looks like a broken connection, as it would with no relay.
  if (!answer) {
    reset(response);
    return;
  }
  const status = (request.status = answer.statusCode ?? 502);
  const isWatch = (request.verb === 'watch' || asksForItems) && status === 200;
  if (asksForItems) streamingLists.noteStatus(status);

  // The hit counts once the server is done, so that a test can wait for exactly that.
  const wholeBody = answerFault && !isWatch ? await buffer(answer) : undefined;
  if (answerFault) answerFault.hits++;
  if (answerFault?.effect.type === 'holdResponse') await answerFault.removed;
  if (answerFault?.effect.type === 'loseResponse') reset(response);

  if (isClosed(response)) return void answer.destroy();
  response.on('close', () => answer.destroy());
  response.writeHead(status, endToEndHeaders(answer.rawHeaders));
  if (wholeBody) return void response.end(wholeBody);
  if (!isWatch) return pipeline(answer, response);

  const watch = new RelayedWatch(request, answer, response, faults);
  state.watches.add(watch);
  response.on('close', () => state.watches.delete(watch));
  response.flushHeaders?.();
}

/** Makes a mistake such as a throwing match function visible to the test. */
export function reportFailure(response: Downstream, error: unknown): void {
  if (response.headersSent) {
    reset(response);
    return;
  }
  const status = failureStatus({ code: 502, message: `the relay itself failed: ${explain(error)}` });
  response.writeHead(502, { 'content-type': 'application/json' }).end(JSON.stringify(status));
}

function wait(fault: ActiveFault): Promise<void> {
  fault.claim().hits++;
  return fault.effect.type === 'delay' ? sleep(fault.effect.ms, undefined, { ref: false }) : fault.removed;
}

function refuse(fault: ActiveFault, request: RelayedRequest, response: Downstream): void {
  fault.claim().hits++;
  const { effect } = fault;
  const headers = { 'content-type': 'application/json' };
  if (effect.type === 'reset') {
    reset(response);
  } else if (effect.type === 'closeEmpty') {
    request.status = 200;
    response.writeHead(200, headers).end();
  } else if (effect.type === 'fail') {
    const { code, retryAfterSeconds } = effect.failure;
    request.status = code;
    const pause = retryAfterSeconds === undefined ? {} : { 'retry-after': String(retryAfterSeconds) };
    response.writeHead(code, { ...headers, ...pause }).end(JSON.stringify(failureStatus(effect.failure)));
  }
}
