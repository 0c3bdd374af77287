import assert from 'node:assert/strict';
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { afterTest, namespace, plane } from '../support/cluster.js';
import { Forwarder } from '../support/forwarder.js';
import { until } from '../support/until.js';
import type { Settings, Usage } from './operator.js';

/** `operator.ts`, bundled and started as a generated image would, behind a forwarder that counts its sockets. */
export class LoadedOperator {
  log = '';

  private constructor(
    readonly child: ChildProcess,
    readonly network: Forwarder,
  ) {
    for (const stream of [child.stdout!, child.stderr!])
      stream.setEncoding('utf8').on('data', (text: string) => (this.log += text));
  }

  static async start(
    component: Settings['component'],
    given: Settings['options'] = {},
    bytesPerSecond = Infinity,
  ): Promise<LoadedOperator> {
    const outfile = join(plane.directory, 'loaded', 'operator.mjs');
    if (!existsSync(outfile)) await bundle(outfile);
    const network = Object.assign(await Forwarder.start(plane.url), { bytesPerSecond });
    const kubeconfig = await plane.writeKubeconfig({ server: network.url, namespace });
    const options = { kubeconfig, cache: { namespaces: [namespace] }, ...given };
    // V8 sizes its heap by the memory that it may use. On a large machine it would collect later than in a 256Mi pod.
    const execArgv = ['--max-semi-space-size=4', '--max-old-space-size=256'];
    const child = fork(outfile, [JSON.stringify({ component, options })], { execArgv, silent: true });
    afterTest(() => {
      child.kill('SIGKILL');
      network.close();
    });
    const operator = new LoadedOperator(child, network);
    await operator.#receive();
    return operator;
  }

  usage(): Promise<Usage> {
    this.child.send('usage');
    return this.#receive() as Promise<Usage>;
  }

  async until(isDone: (usage: Usage) => unknown): Promise<Usage> {
    await until(async () => isDone(await this.usage()), 400_000);
    return this.usage();
  }

  async #receive(): Promise<unknown> {
    const done = new AbortController();
    const { signal } = done;
    const ended = once(this.child, 'close', { signal }).then(() => assert.fail(this.log.slice(-2000)));
    const received = await Promise.race([once(this.child, 'message', { signal }), ended]);
    done.abort();
    return received[0];
  }
}

async function bundle(outfile: string): Promise<void> {
  await build({
    entryPoints: [join(import.meta.dirname, 'operator.ts')],
    outdir: dirname(outfile),
    outExtension: { '.js': '.mjs' },
    splitting: true,
    bundle: true,
    platform: 'node',
    format: 'esm',
    minifyWhitespace: true,
    logLevel: 'error',
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
  });
}
