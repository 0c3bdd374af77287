import { Reconciler } from '@keelson/controller';
import type { Component } from '@keelson/manager';
import { assertDuration } from '@keelson/timing';
import { prepareRuns } from '../runs/prepare-runs.js';
import type { RunTools } from '../runs/run-tools.js';
import { describeCoverage, describeFailures } from './describe-results.js';
import { Explorer } from './explorer.js';
import type { ExploreOptions, ExploreReport } from './options.js';
import { SpecSpace } from './spec-space.js';

export async function explore(
  parts: Omit<RunTools, 'options'>,
  options: ExploreOptions,
): Promise<ExploreReport> {
  const { sample, fixed, setUp, invariant, replay, ...others } = options;
  const { seed = 1, budget = 60_000, crashes = false, combine = true, withoutEffect = [], ...rest } = others;
  assertDuration('budget', budget);
  if (budget === Infinity && combine)
    throw new RangeError('With a budget of Infinity, explore would never end. Pass combine: false too.');
  const space = new SpecSpace(options);
  const mayDeletePods = options.components().some(isAllowedToDeletePods);

  return prepareRuns({ ...parts, options: rest }, async (tools) => {
    const exploration = { tools, sample: space.object, setUp, invariant, mayDeletePods };
    const explorer = new Explorer(exploration, space, { seed, budget, crashes, combine, withoutEffect });
    await (replay ? explorer.replay(replay) : explorer.explore());
    const { failures, report } = explorer;
    // Not through the log, whose level hides all but warnings: a pass means little without this.
    if (!replay) console.log(describeCoverage(space.object.kind, report));
    if (failures.length > 0) throw new Error(describeFailures(failures, seed));
    return report;
  });
}

function isAllowedToDeletePods(component: Component): boolean {
  const { permissions = [] } = component instanceof Reconciler ? component : {};
  return permissions.some(
    ({ kind, verbs, subResource }) =>
      kind.kind === 'Pod' && (subResource === 'eviction' || verbs.some((verb) => verb.startsWith('delete'))),
  );
}
