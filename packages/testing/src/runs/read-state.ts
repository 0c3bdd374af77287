import { getInternals } from '@keelson/manager';
import { clone, describeObject, type StoredObject } from '@keelson/resource';
import { sleep } from '@keelson/timing';
import type { ScenarioContext } from '../crash/options.js';
import { differences, externalStateId } from './end-state.js';
import type { RunState } from './run-operator.js';
import type { RunTools } from './run-tools.js';
import { isClaim, takeSnapshot, toState, type Entry, type Snapshot } from './snapshot.js';

interface Reading extends RunTools {
  run: RunState;
  context: ScenarioContext;
  /** Leaves out what other controllers made, except claims. */
  isExploring: boolean;
}

const mostRounds = 20;
/** A shorter `requeueAfter` is waited for, as it may be the time that an outside system needs. */
const longestWait = 500;

export async function readState(reading: Reading, isFinal: boolean): Promise<Snapshot> {
  const { access, options, run, context, isExploring } = reading;
  const { masks, log, touched } = run;
  const reader = { masks, log, mask: options.mask, scenarioManager: access.connection.fieldManager };
  const read = (...objects: (StoredObject | undefined)[]): Entry[] =>
    takeSnapshot(
      objects.flatMap((object) => object ?? []),
      reader,
    );
  const objects = await touched.objectsAtRest();
  // The next run would find that work done, and so could not fail to do it.
  const { earlier: changed } =
    objects.find(
      ({ now, earlier }) => earlier && differences(toState(read(earlier)), toState(read(now))).length > 0,
    ) ?? {};
  if (changed && isFinal) {
    throw new Error(
      `${describeObject(changed)} was there before the run and is changed by it, so the next run would start from another state. Create it in the scenario, with the scenario's client or with the namespace in its name.`,
    );
  }
  const present = objects.flatMap(({ now }) => now ?? []);
  log.forgetAllBut(present);
  const snapshot = read(...present).filter((entry) => !isExploring || entry.isMade || isClaim(entry));
  const external: unknown = isFinal ? await options.externalState?.(context) : undefined;
  if (external === undefined) return snapshot;
  return [...snapshot, { id: externalStateId, masked: masks.value(clone(external)), isMade: true }];
}

/**
 * A reconcile that returns `requeueAfter` may not be done. So it is run again until that changes nothing,
 * and a `finalize` until it lets go or the time is up. The clock stays, so no schedule falls due.
 */
export async function readFinalState(reading: Reading, settle: () => Promise<void>): Promise<Snapshot> {
  const { operators, options, run } = reading;
  const deadline = performance.now() + (options.timeout ?? 10_000);
  let snapshot = await readState(reading, true);
  for (let round = 0; ; round++) {
    const polls = run.log.endings.filter(({ requeueAfter }) => requeueAfter !== undefined);
    const isFinalizing = polls.some((ending) => ending.isFinalizing) && performance.now() < deadline;
    if (polls.length === 0 || (round >= mostRounds && !isFinalizing)) return snapshot;
    const soonest = Math.min(...polls.map(({ requeueAfter = 0 }) => requeueAfter));
    if (soonest <= longestWait || (isFinalizing && round > 0)) await sleep(Math.min(soonest, longestWait));
    for (const manager of operators.managers)
      for (const controller of getInternals(manager).controllers) controller.resync();
    await settle();
    const earlier = snapshot;
    snapshot = await readState(reading, true);
    if (!isFinalizing && differences(toState(earlier), toState(snapshot)).length === 0) return snapshot;
  }
}
