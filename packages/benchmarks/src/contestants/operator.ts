import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { Reply } from '../operators/probe.js';
import { inTime, untilSteady } from '../waiting.js';
import { socketsOf, usageOf, type Usage } from './proc.js';

export interface Launch {
  name: string;
  command: readonly string[];
  env: Record<string, string>;
  logFile: string;
}

/** One contestant's process. It takes one question at a time. */
export class Operator {
  readonly startedAt = performance.now();
  readonly #name: string;
  readonly #logFile: string;
  readonly #child: ChildProcess;
  readonly #replies: AsyncIterator<string, undefined>;
  readonly #ended: Promise<string>;

  constructor({ name, command: [program = '', ...args], env, logFile }: Launch) {
    this.#name = name;
    this.#logFile = logFile;
    const log = openSync(logFile, 'w');
    this.#child = spawn(program, args, { env, stdio: ['pipe', log, log, 'pipe'] });
    closeSync(log);
    this.#ended = new Promise((resolve) => {
      this.#child.on('error', (error) => resolve(error.message));
      this.#child.on('exit', (code, signal) => resolve(signal ?? `exit code ${String(code)}`));
    });
    // A write to a dead process fails, which `during` reports with the log.
    this.#child.stdin?.on('error', () => undefined);
    this.#replies = createInterface(this.#child.stdio[3] as Readable)[Symbol.asyncIterator]();
  }

  /** Resolves, once its caches are synced, to the time of that. Call it first. */
  async ready(): Promise<number> {
    await this.#reply('to be ready');
    return performance.now();
  }

  /** Resolves once it has begun at least this many reconciles. */
  reconciles(count = 0): Promise<Reply> {
    this.#child.stdin?.write(`${count}\n`);
    return this.#reply(`to make ${count} reconciles`);
  }

  afterCollection(): Promise<Reply> {
    this.#child.stdin?.write('heap\n');
    return this.#reply('to collect garbage');
  }

  /** Waits out the reconciles that its own writes set off. */
  idle(): Promise<void> {
    return untilSteady(`${this.#name} to go idle`, async () => (await this.reconciles()).reconciles);
  }

  usage(): Usage {
    return usageOf(this.#child.pid ?? NaN);
  }

  sockets(): number {
    return socketsOf(this.#child.pid ?? NaN);
  }

  /** Waits for the promise, unless the process ends or takes too long. */
  async during<T>(what: string, promise: Promise<T>): Promise<T> {
    try {
      const ended = this.#ended.then((how) => Promise.reject(new Error(`${this.#name} ended with ${how}.`)));
      return await inTime(`${this.#name} ${what}`, Promise.race([promise, ended]));
    } catch (error) {
      const tail = readFileSync(this.#logFile, 'utf8').slice(-3000);
      throw new Error(`${(error as Error).message} Its log ends:\n${tail}`, { cause: error });
    }
  }

  /** It exits by itself, which is when Node.js writes a profile. */
  async stop(): Promise<void> {
    this.#child.stdin?.end();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), 30_000);
    await this.#ended;
    clearTimeout(timer);
  }

  async #reply(what: string): Promise<Reply> {
    // At the end of the replies, `during` reports how the process ended.
    const line = this.#replies.next().then(({ value }) => value ?? new Promise<never>(() => undefined));
    return JSON.parse(await this.during(what, line)) as Reply;
  }
}
