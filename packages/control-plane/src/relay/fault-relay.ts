import type { DelayOptions, FailOptions, Fault, FaultOptions } from './faults.js';
import type { RequestMatch } from './match.js';
import type { RelayedRequest } from './relayed-request.js';

/**
 * Records requests to the API server, and fails or delays those that match. Where `match` is optional,
 * the default is every request.
 *
 * @example
 * const fault = env.relay.fail({ verb: 'apply', resource: 'configmaps' }, { code: 500, times: 2 });
 */
export interface FaultRelay {
  /** The path of a kubeconfig that leads through this relay. */
  readonly kubeconfig: string;
  /** In order of arrival, refused ones included. */
  readonly requests: readonly RelayedRequest[];
  /** Watches that the client has the headers of, and that neither side has closed. */
  readonly openWatches: number;
  /** The recorded requests that match. */
  matching(match?: RequestMatch): RelayedRequest[];
  /** How many recorded requests match. */
  count(match?: RequestMatch): number;
  /** Forgets the recorded requests. Faults stay. */
  clear(): void;
  /** Answers with a Status, without forwarding. */
  fail(match: RequestMatch, options: FailOptions): Fault;
  /** Resets the request, without forwarding. */
  reset(match: RequestMatch, options?: FaultOptions): Fault;
  /** Answers 200 with no body, without forwarding. */
  closeEmpty(match: RequestMatch, options?: FaultOptions): Fault;
  /** Never forwards and never answers, even after the fault is removed. */
  hang(match: RequestMatch, options?: FaultOptions): Fault;
  /** Waits before forwarding. */
  delay(match: RequestMatch, options: DelayOptions): Fault;
  /** Lets the server finish, then resets the request. */
  loseResponse(match: RequestMatch, options?: FaultOptions): Fault;
  /** Forwards only when the fault is removed. */
  hold(match: RequestMatch, options?: FaultOptions): Fault;
  /** Forwards at once, and answers when the fault is removed. */
  holdResponse(match: RequestMatch, options?: FaultOptions): Fault;
  /** Open and future watches deliver nothing until the fault is removed, and then catch up. */
  holdWatches(match?: RequestMatch): Fault;
  /** Open and future watches deliver each event late. */
  lagWatches(match: RequestMatch, options: Pick<DelayOptions, 'duration'>): Fault;
  /** The open watches go silent and stay open, whatever the server does. */
  stallWatches(match?: RequestMatch): void;
  /** Resets the open watches. */
  cutWatches(match?: RequestMatch): void;
  /** The open watches lose their undelivered events, get an ERROR event with 410 Expired, and end. */
  expireWatches(match?: RequestMatch): void;
  /** Removes every fault. The recorded requests stay. */
  clearFaults(): void;
}
