import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { toError } from '@keelson/client';
import { TestEnvironment } from '@keelson/testing';
import { context, formatMessages, type BuildResult } from 'esbuild';
import { buildOptions, loadOperator, makeBuildFolder } from './project/load-operator.js';
import type { Project } from './project/project.js';

/** How long an operator may drain before a restart kills it. */
const patience = 3000;

export async function dev(project: Project, { currentContext = false }): Promise<void> {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
  // Kept until the end: Ctrl-C may arrive twice, from the terminal and from a parent.
  const interrupted = new Promise((resolve) => signals.forEach((signal) => process.on(signal, resolve)));

  console.log(currentContext ? "Using kubectl's current context" : 'Starting a local control plane');
  const env = await TestEnvironment.start({ backend: currentContext ? 'existing' : 'local' });
  const folder = makeBuildFolder(project);
  const operator = new OperatorProcess(project, env, join(folder, 'main.mjs'));
  try {
    const watcher = await context({
      ...buildOptions(project, 'src/main.ts', operator.bundle),
      plugins: [{ name: 'restart', setup: (build) => build.onEnd((result) => operator.restart(result)) }],
    });
    await watcher.watch();
    console.log(
      `Try: kubectl${currentContext ? '' : ` --kubeconfig ${shellQuote(env.kubeconfig)}`} apply -f config/samples/`,
    );
    await interrupted;
    await watcher.dispose();
  } finally {
    await operator.stop();
    await env.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

function shellQuote(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

class OperatorProcess {
  readonly bundle: string;
  readonly #project: Project;
  readonly #env: TestEnvironment;
  #child: ChildProcess | undefined;

  constructor(project: Project, env: TestEnvironment, bundle: string) {
    this.bundle = bundle;
    this.#project = project;
    this.#env = env;
  }

  /** After a mistake in the code, the operator that is running goes on. */
  async restart({ errors }: BuildResult): Promise<void> {
    try {
      if (errors.length > 0) throw new Error((await formatMessages(errors, { kind: 'error' })).join(''));
      await this.#env.installCrds((await loadOperator(this.#project)).resources);
    } catch (error) {
      console.error(`${toError(error).message}\nWaiting for a change`);
      return;
    }
    console.log(this.#child ? 'Restarting the operator' : 'Starting the operator');
    await this.stop();
    const child = spawn(
      process.execPath,
      ['--enable-source-maps', this.bundle, '--health-probe-bind-address=0'],
      {
        cwd: this.#project.directory,
        env: { ...process.env, KUBECONFIG: this.#env.kubeconfig },
        stdio: ['ignore', 'inherit', 'inherit'],
      },
    );
    child.on('exit', (code) => {
      if (code && child === this.#child)
        console.error(`The operator exited with code ${code}. Waiting for a change`);
    });
    this.#child = child;
  }

  async stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (!child?.kill('SIGTERM')) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), patience);
    await once(child, 'exit');
    clearTimeout(timer);
  }
}
