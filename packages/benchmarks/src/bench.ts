import { join } from 'node:path';
import type { ControlPlane } from '@keelson/control-plane';
import type { Client } from 'keelson';
import type { Pod } from './cluster/pod.js';
import { loadWidgets } from './cluster/widgets.js';
import { isKeelson, type Contestant } from './contestants/contestant.js';
import { Operator } from './contestants/operator.js';
import type { Settings } from './operators/settings.js';
import type { Options } from './options.js';

const workers = 8;

/** What the workloads share: the cluster, and a way to run a contestant against it. */
export class Bench {
  readonly #shared = new Map<number, string>();
  #launches = 0;

  constructor(
    readonly options: Options,
    readonly plane: ControlPlane,
    readonly client: Client,
    readonly pod: Pod,
  ) {}

  /** A namespace of `count` Widgets that is loaded once, for workloads that leave it as good as new. */
  async sharedWidgets(count: number): Promise<string> {
    const namespace = this.#shared.get(count) ?? (await loadWidgets(this.client, count));
    this.#shared.set(count, namespace);
    return namespace;
  }

  /** Starts a fresh process, and stops it after `use`. `workload` names its profile. */
  async run<T>(
    workload: string,
    contestant: Contestant,
    settings: Omit<Settings, 'workers'>,
    use: (operator: Operator) => Promise<T>,
  ): Promise<T> {
    const { name, program, args } = contestant;
    const label = `${workload}-${name}-${++this.#launches}`;
    const { profile } = this.options;
    const profiling =
      profile && isKeelson(name)
        ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${label}.cpuprofile`]
        : [];
    const operator = new Operator({
      name,
      command: [...this.pod.prefix, program, ...profiling, ...args],
      // Nothing else is inherited: NODE_OPTIONS, GOGC or LOG_LEVEL would change the result.
      env: {
        PATH: process.env.PATH ?? '',
        ...this.pod.env,
        BENCH_SETTINGS: JSON.stringify({ workers, ...settings, ...contestant.settings }),
      },
      logFile: join(this.plane.directory, `${label}.log`),
    });
    try {
      return await use(operator);
    } finally {
      await operator.stop();
    }
  }
}
