import { createHook } from 'node:async_hooks';
import { writeSync } from 'node:fs';
import { monitorEventLoopDelay, type IntervalHistogram } from 'node:perf_hooks';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Settings } from './settings.js';

export interface Reply {
  reconciles: number;
  /** The sum of `spec.ordinal` over all reconciles. */
  checksum: number;
  /** Bytes in use after a collection, or 0 if that was not the question. */
  heap: number;
  longestBlockMs?: number | undefined;
  timers?: number | undefined;
}

const replies = 3;

/**
 * Answers the harness from inside an operator. A question is a line on standard input: `heap`, or
 * a number of reconciles to wait for. A reply is a line of JSON on descriptor 3.
 */
export class Probe {
  readonly #delays: IntervalHistogram | undefined;
  readonly #timers: Set<number> | undefined;
  #reconciles = 0;
  #checksum = 0;
  #awaited = 0;

  constructor({ observe }: Settings) {
    if (observe === 'event-loop') this.#delays = monitorEventLoopDelay({ resolution: 10 });
    if (observe === 'timers') this.#timers = followTimers();
    this.#delays?.enable();
  }

  countReconcile(ordinal: number): void {
    this.#checksum += ordinal;
    if (++this.#reconciles === this.#awaited) this.#reply(0);
  }

  /** Reports readiness, and answers until the harness closes standard input. */
  serve(): void {
    this.#reply(0);
    process.stdin.on('data', (line: Buffer) => this.#answer(line.toString().trim()));
    process.stdin.on('end', () => process.exit(0));
  }

  #answer(question: string): void {
    if (question === 'heap') {
      this.#reply(liveBytes());
      return;
    }
    this.#awaited = Number(question);
    if (this.#reconciles >= this.#awaited) this.#reply(0);
  }

  #reply(heap: number): void {
    const reply: Reply = {
      reconciles: this.#reconciles,
      checksum: this.#checksum,
      heap,
      longestBlockMs: this.#delays && this.#delays.max / 1e6,
      timers: this.#timers?.size,
    };
    writeSync(replies, `${JSON.stringify(reply)}\n`);
  }
}

/** `process.getActiveResourcesInfo` would miss the timers that are unreferenced. */
function followTimers(): Set<number> {
  const timers = new Set<number>();
  createHook({
    init(id, type): void {
      if (type === 'Timeout') timers.add(id);
    },
    destroy(id): void {
      timers.delete(id);
    },
  }).enable();
  return timers;
}

/** Buffers count too, as they are part of Go's heap. */
function liveBytes(): number {
  // Set here, so that the command line stays the image's.
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  collect();
  collect();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
