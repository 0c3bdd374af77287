import assert from 'node:assert/strict';
import type { Reconciler } from 'keelson';
import { shareEnvironment, type ExploreOptions } from 'keelson/testing';
import { needsControllerManager } from '../support/needs-controller-manager.js';
import { cloud, crds, listExamples, prepareCluster } from './examples.js';
import { plantedBugs } from './planted-bugs.js';

const seeds = Array.from({ length: Number(process.env.EXPLORE_SEEDS ?? 10) }, (_, n) => n + 1);
const budget = Number(process.env.EXPLORE_BUDGET ?? 10_000);

for (const workloads of [false, true]) {
  describe(`explore, ${workloads ? 'with' : 'without'} workloads`, function () {
    this.timeout(600_000);
    const shared = shareEnvironment({ crds, workloads });
    const examples = Object.entries(listExamples(() => shared.env)).filter(
      ([, each]) => 'needsWorkloads' in each === workloads,
    );

    if (workloads) before(needsControllerManager);
    before(shared.hooks.beforeAll);
    before(() => prepareCluster(shared.env));
    after(() => cloud.stop());
    after(shared.hooks.afterAll);

    for (const [name, example] of examples) {
      const { needsWorkloads, ...options } = example as ExploreOptions & { needsWorkloads?: boolean };

      for (const { bug, plant, finding, options: more } of plantedBugs.filter(
        (each) => each.example === name,
      )) {
        it(`finds in ${name} that ${bug}`, async () => {
          const components = () => {
            const made = options.components();
            plant(made[0] as Reconciler);
            return made;
          };
          await assert.rejects(shared.env.explore({ ...options, ...more, components }), finding);
        });
      }

      for (const seed of seeds) {
        it(`passes ${name} as it is, with seed ${seed}`, async () => {
          const { sequences } = await shared.env.explore({
            ...options,
            seed,
            budget,
            rbac: true,
            crashes: seed % 2 === 0,
          });
          console.log(`      ${sequences} sequences`);
          assert.ok(sequences > 1);
        });
      }
    }
  });
}
