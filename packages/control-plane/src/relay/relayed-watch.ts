import type { IncomingMessage } from 'node:http';
import { reset, type Downstream } from './downstream.js';
import type { ActiveFault, Faults } from './faults.js';
import type { RelayedRequest } from './relayed-request.js';
import { failureStatus } from './status.js';

const newline = 0x0a;

interface Delivery {
  receivedAt: number;
  send: () => void;
}

/** One open watch. Its events, and its end, pass through a queue, so that no fault reorders them. */
export class RelayedWatch {
  readonly request: RelayedRequest;
  readonly #downstream: Downstream;
  readonly #faults: Faults;
  readonly #queue: Delivery[] = [];
  #partialLine = Buffer.alloc(0);
  #silent = false;
  /** The items of a streaming list are a list, which the faults of watches do not touch. */
  #isListing: boolean;
  #timer: NodeJS.Timeout | undefined;

  constructor(request: RelayedRequest, upstream: IncomingMessage, downstream: Downstream, faults: Faults) {
    this.request = request;
    this.#downstream = downstream;
    this.#faults = faults;
    this.#isListing = request.verb === 'list';
    const isJson = upstream.headers['content-type']?.startsWith('application/json');
    upstream.on('data', (chunk: Buffer) => {
      for (const event of isJson ? this.#completeLines(chunk) : [chunk]) {
        for (const fault of this.#faultsInForce()) fault.hits++;
        this.#enqueue(() => downstream.write(event));
        this.#isListing &&= !event.includes('"k8s.io/initial-events-end"');
      }
    });
    const finish = (): void =>
      this.#enqueue(() => (upstream.complete ? downstream.end() : reset(downstream)));
    if (upstream.closed) finish();
    else upstream.on('close', finish);
    downstream.on('close', () => this.stall());
  }

  /** Sends the events that are due. */
  flush(): void {
    clearTimeout(this.#timer);
    const effects = this.#faultsInForce().map((fault) => fault.effect);
    if (effects.some((effect) => effect.type === 'holdWatches')) return;
    const lag = Math.max(0, ...effects.map((effect) => (effect.type === 'lagWatches' ? effect.ms : 0)));
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const wait = next.receivedAt + lag - performance.now();
      if (wait > 0) {
        this.#timer = setTimeout(() => this.flush(), wait);
        return;
      }
      this.#queue.shift()?.send();
    }
  }

  stall(): void {
    this.#silent = true;
    this.#queue.length = 0;
    clearTimeout(this.#timer);
  }

  cut(): void {
    this.stall();
    reset(this.#downstream);
  }

  expire(): void {
    this.stall();
    if (this.#downstream.writableEnded) return;
    const object = failureStatus({ code: 410, message: 'too old resource version' });
    this.#downstream.end(`${JSON.stringify({ type: 'ERROR', object })}\n`);
  }

  #enqueue(send: () => void): void {
    if (this.#silent) return;
    this.#queue.push({ receivedAt: performance.now(), send });
    this.flush();
  }

  #faultsInForce(): ActiveFault[] {
    return this.#silent || this.#isListing
      ? []
      : this.#faults.covering(this.request, 'holdWatches', 'lagWatches');
  }

  /** Only whole events go out, so that `expire` never writes into the middle of one. */
  #completeLines(chunk: Buffer): Buffer[] {
    const lines: Buffer[] = [];
    let rest = Buffer.concat([this.#partialLine, chunk]);
    for (let end = rest.indexOf(newline); end >= 0; end = rest.indexOf(newline)) {
      lines.push(rest.subarray(0, end + 1));
      rest = rest.subarray(end + 1);
    }
    this.#partialLine = rest;
    return lines;
  }
}
