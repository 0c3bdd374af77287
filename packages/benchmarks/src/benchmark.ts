import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ControlPlane } from '@keelson/control-plane';
import { connect, type Client } from 'keelson';
import { Bench } from './bench.js';
import { installWidgets } from './cluster/install.js';
import { createPod } from './cluster/pod.js';
import { buildContestants, hasGo } from './contestants/build.js';
import { isGo } from './contestants/contestant.js';
import type { Options } from './options.js';
import { assertImageNode } from './contestants/project.js';
import { Results } from './report/results.js';
import { describeSetting } from './report/setting.js';
import { targetTable } from './report/tables.js';
import { performanceTargets, requestTargets } from './report/targets.js';
import { runWorkload } from './run-workload.js';

/** Throws if an end state is wrong or Keelson makes a needless request. Any other miss is only reported. */
export async function benchmark(options: Options): Promise<void> {
  if (!options.tiny) await assertImageNode();
  const plane = await ControlPlane.start();
  let client: Client | undefined;
  try {
    client = await connect({ kubeconfig: plane.kubeconfig, fieldManager: 'bench' });
    await installWidgets(client);
    await measureAndReport(new Bench(options, plane, client, await createPod(plane, client)));
  } finally {
    await client?.close();
    await plane.stop();
  }
}

async function measureAndReport(bench: Bench): Promise<void> {
  const { contestants: wanted, workloads, sizes, tiny, json } = bench.options;
  const names = hasGo() ? wanted : wanted.filter((name) => !isGo(name));
  if (names.length < wanted.length) console.error('Go is not on the PATH, so controller-runtime is not run.');
  if (names.length === 0)
    throw new Error('No contestant is left. Install Go, or name others in --contestants.');
  const contestants = await buildContestants(names, bench.plane.directory, bench.options);
  const setting = await describeSetting(bench, contestants);
  for (const [label, text] of Object.entries(setting)) console.log(`- ${label}: ${text}`);

  const results = new Results();
  for (const name of workloads) await runWorkload(bench, name, contestants, results);

  const requests = requestTargets(results);
  const all = [...requests, ...(tiny ? [] : performanceTargets(results, sizes))];
  const targets = all.filter(({ name }) => workloads.some((workload) => name.startsWith(`${workload}:`)));
  if (targets.length > 0) console.log(`### Targets\n\n${targetTable(targets)}`);
  if (json) {
    const measured = targets.filter(({ value }) => !Number.isNaN(value));
    const notRun = all.filter((target) => !measured.includes(target)).map(({ name }) => name);
    const report = { setting, sizes, samples: results.samples, targets: measured, notRun };
    await mkdir(dirname(json), { recursive: true });
    await writeFile(json, `${JSON.stringify(report, null, 2)}\n`);
  }
  const missed = requests.filter(({ value, limit }) => value > limit).map(({ name }) => name);
  if (missed.length > 0) throw new Error(`Keelson made needless requests. See above: ${missed.join('; ')}.`);
}
