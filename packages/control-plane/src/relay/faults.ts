import { matches, type RequestMatch } from './match.js';
import type { RelayedRequest } from './relayed-request.js';

/** A misbehaviour of the relay that is in force. */
export interface Fault {
  /** Requests affected so far; for `holdWatches` and `lagWatches`, events. */
  readonly hits: number;
  /** Ends the fault and releases whatever it holds. */
  remove(): void;
}

/** How long a fault lasts. */
export interface FaultOptions {
  /** How many requests to affect. Default: all, until the fault is removed. */
  times?: number | undefined;
}

/** The failure that the relay answers with. */
export interface FailOptions extends FaultOptions {
  /** The HTTP status code. */
  code: number;
  /** Default: the reason that the API server usually gives with `code`. */
  reason?: string | undefined;
  /** Default: one that names the relay and `code`. */
  message?: string | undefined;
  /** Sent in the Status and as the `Retry-After` header. Default: neither. */
  retryAfterSeconds?: number | undefined;
}

/** How late the relay passes something on. */
export interface DelayOptions extends FaultOptions {
  /** In milliseconds. */
  duration: number;
}

export type Effect =
  | { type: 'reset' | 'closeEmpty' | 'hang' | 'hold' | 'loseResponse' | 'holdResponse' | 'holdWatches' }
  | { type: 'delay' | 'lagWatches'; ms: number }
  | { type: 'fallBehind'; resourceVersion: string }
  | { type: 'fail'; failure: FailOptions };

export class ActiveFault implements Fault {
  hits = 0;
  readonly effect: Effect;
  readonly removed: Promise<void>;
  readonly #match: RequestMatch;
  #remaining: number;
  #announceRemoval = (): void => undefined;

  constructor(effect: Effect, match: RequestMatch, times: number) {
    this.effect = effect;
    this.#match = match;
    this.#remaining = times;
    this.removed = new Promise((resolve) => (this.#announceRemoval = resolve));
  }

  covers(request: RelayedRequest): boolean {
    return this.#remaining > 0 && matches(this.#match, request);
  }

  /** Uses up one of its `times`. */
  claim(): this {
    this.#remaining--;
    return this;
  }

  // An arrow, so that it can be passed on as a clean-up callback.
  readonly remove = (): void => {
    this.#remaining = 0;
    this.#announceRemoval();
  };
}

/** The faults in force, oldest first. */
export class Faults {
  readonly #active = new Set<ActiveFault>();

  add(effect: Effect, match: RequestMatch, { times = Infinity }: FaultOptions = {}): ActiveFault {
    const fault = new ActiveFault(effect, match, times);
    this.#active.add(fault);
    void fault.removed.then(() => this.#active.delete(fault));
    return fault;
  }

  covering(request: RelayedRequest, ...types: Effect['type'][]): ActiveFault[] {
    return [...this.#active].filter((fault) => types.includes(fault.effect.type) && fault.covers(request));
  }

  clear(): void {
    for (const fault of this.#active) fault.remove();
  }
}
