import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'keelson';
import { ConfigMap } from 'keelson/kinds';
import { Observer } from '../cluster/observer.js';
import { assertConverged, loadWidgets, makeWidget, nameOf } from '../cluster/widgets.js';
import type { Operator } from '../contestants/operator.js';
import { median } from '../report/statistics.js';
import { timeEdit } from './edit.js';
import { mebibyte, type Figures, type Workload } from './workload.js';

const population = 20;
const stepMs = 100;
const periods = 12;

export const churn: Workload = {
  title: (sizes) => `${sizes.churnSeconds} s of churn`,
  runs: () => 1,
  // The row compares a process with itself, so peers would only add load.
  without: ['go-priority', 'go-fifo', 'go-apply', 'client-node', 'bare-node'],
  together: true,

  async measure(bench, contestant) {
    const { client } = bench;
    const periodMs = (bench.options.sizes.churnSeconds * 1000) / periods;
    const namespace = await loadWidgets(client, population);
    const observer = await Observer.start(client, { namespace }, population);
    const samples: Figures[] = [];

    await bench.run(
      'churn',
      contestant,
      { namespace, mode: 'converge', observe: 'timers' },
      async (operator) => {
        await operator.ready();
        await operator.during('to write every status', observer.statuses(population));
        let newest = population;
        while (samples.length < periods) {
          const end = performance.now() + periodMs;
          while (performance.now() < end) {
            const step = replaceOldest(client, observer, namespace, ++newest);
            await Promise.all([operator.during('to follow the churn', step), sleep(stepMs)]);
          }
          samples.push(await sample(operator));
        }
      },
    );
    observer.stop();
    await assertConverged(client, namespace, population);
    return compareThirds(samples);
  },
};

/** Names are never used again, so that anything kept per name shows as growth. */
async function replaceOldest(
  client: Client,
  observer: Observer,
  namespace: string,
  ordinal: number,
): Promise<void> {
  await client.delete(makeWidget(namespace, ordinal - population));
  await client.create(makeWidget(namespace, ordinal));
  await observer.revision(nameOf(ordinal), 1);
  // No garbage collector runs. By now the operator has seen the owner go, and will not put its child back.
  await client.delete(ConfigMap.make({ metadata: { namespace, name: nameOf(ordinal - population) } }));
  await timeEdit(client, observer, { namespace, ordinal, revision: 2 });
}

async function sample(operator: Operator): Promise<Figures> {
  await operator.idle();
  const { heap, timers = NaN } = await operator.afterCollection();
  return { 'heap MiB': heap / mebibyte, sockets: operator.sockets(), timers };
}

/** The first third is warm-up. */
function compareThirds(samples: Figures[]): Figures {
  const third = samples.length / 3;
  const figures: Figures = {};
  for (const name of Object.keys(samples[0] ?? {})) {
    const values = samples.map((one) => one[name] ?? NaN);
    figures[`${name}, middle third`] = median(values.slice(third, -third));
    figures[`${name}, last third`] = median(values.slice(-third));
  }
  return figures;
}
