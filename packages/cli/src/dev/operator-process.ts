import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { sleep } from '@keelson/timing';
import { isListening } from './ports.js';

/** How long an operator may drain before it is killed. */
const patience = 3000;

/** Code for the top of the bundle. The channel closes however the parent ends, even by SIGKILL. */
export const endsWithParent = "process.on('disconnect', () => process.exit(1)); process.channel?.unref();";

export interface Launch {
  flags: string[];
  variables?: Record<string, string>;
  webhookPort?: number;
}

/** The operator under development, as a child process. */
export class OperatorProcess {
  readonly #command: string[];
  readonly #directory: string;
  readonly #kubeconfig: string;
  #child: ChildProcess | undefined;
  #stopped = Promise.resolve();
  #isClosed = false;

  /** `command` is the bundle, and the flags of every start. */
  constructor(command: string[], directory: string, kubeconfig: string) {
    this.#command = command;
    this.#directory = directory;
    this.#kubeconfig = kubeconfig;
  }

  async restart({ flags, variables }: Launch): Promise<void> {
    await this.#stop();
    if (this.#isClosed) return;
    const child = spawn(process.execPath, ['--enable-source-maps', ...this.#command, ...flags], {
      cwd: this.#directory,
      env: { ...process.env, ...variables, KUBECONFIG: this.#kubeconfig },
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    child.on('exit', (code) => {
      if (code && child === this.#child)
        console.error(`The operator exited with code ${code}. Waiting for a change`);
    });
    this.#child = child;
  }

  /** Also resolves if the operator ends, or has not listened within 30 s. */
  async untilListening(port: number): Promise<void> {
    const deadline = performance.now() + 30_000;
    const isRunning = (): boolean => this.#child?.exitCode === null && this.#child.signalCode === null;
    while (isRunning() && performance.now() < deadline && !(await isListening(port))) await sleep(20);
  }

  /** Stops the operator for good, also during a restart. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#stop();
  }

  #stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill('SIGTERM')) {
      const timer = setTimeout(() => child.kill('SIGKILL'), patience);
      this.#stopped = once(child, 'exit').then(() => clearTimeout(timer));
    }
    return this.#stopped;
  }
}
